-- Records what happens to locks. Each event has a stamp from its shard's counter, and a grant's stamp is its fence.
--
-- Every event goes into the shard's ring, where newer ones push it out. If its name keeps a history, it goes there too.
-- What an auditor asks about also goes into `audit.lua`.

local audit = require('lock.lib.audit')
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

-- `event` is { type, name }, with any of the other fields of `EventDetails` in `src/api/event.rs`. It takes its author
-- from `call`, if there is one. Returns its fence, which is new for a grant that has none. A fence that it brings
-- raises the counter. A waiter's events are noted only if its name keeps a history, or with `is_wanted`.
function events.record(event, call, is_wanted)
  local kind = audit.kind_of(event)
  local settings = kind ~= 'store' and ring.head().histories > 0 and history.find(event.name)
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
  if call then
    event.actor, event.subject = call.actor, call.subject
    -- Only an acquire has a `request`, and its note is about its grant alone.
    event.note = (event.type == 'granted' or not call.request) and call.note or nil
  end
  local record = cmsgpack.pack(event)
  if kind then
    audit.append(kind, stamp, record)
  end
  ring.append(stamp, record)
  if settings then
    history.append(event.name, settings, stamp, record)
  end
  return event.fence
end

return events
