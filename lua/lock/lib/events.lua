-- Records what happens to locks. Each event has a stamp from its shard's counter, and a grant's stamp is its fence.
--
-- Every event goes into the shard's ring, where newer ones push it out. If its name keeps a history, it goes there too.

local batch = require('runtime.batch')
local history = require('lock.lib.history')
local ring = require('lock.lib.ring')

local events = {}

-- No fence so far is above this.
function events.last_fence()
  return ring.head().stamp
end

-- Counting from the clock keeps fences rising even after the counter itself is lost.
function events.next_fence()
  return math.max(batch.now_us, ring.head().stamp + 1)
end

-- Makes every later fence greater than this one, and returns it.
function events.raise_fence(fence)
  local head = ring.head()
  if fence > head.stamp then
    head.stamp = fence
    ring.save()
  end
  return fence
end

-- `event` is { type, name, mode }, with any of the other fields of `Details` in `src/lock/events/event.rs`.
-- Returns its fence, which is new for a grant that has none. A fence that it brings raises the counter.
-- A waiter's events are noted only if its name keeps a history, or with `is_wanted`.
function events.record(event, is_wanted)
  local settings = ring.head().histories > 0 and history.find(event.name)
  if settings and settings.keep_ms == 0 and not settings.claims then
    -- Nobody wants this history any more, and the next sweep drops it.
    settings = nil
  end
  if not (settings or is_wanted) and (event.type == 'queued' or event.type == 'left') and event.reason ~= 'evicted' then
    -- A crowd of waiters would otherwise push everything else out of the ring.
    return nil
  end
  local stamp = math.max(events.next_fence(), event.fence or 0)
  event.stamp, event.fence = stamp, event.fence or event.type == 'granted' and stamp or nil
  local record = cmsgpack.pack(event)
  ring.append(stamp, record)
  if settings then
    history.append(event.name, settings, stamp, record)
  end
  return event.fence
end

return events
