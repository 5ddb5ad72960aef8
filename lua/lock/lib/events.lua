-- A shard's events, in a ring, and the counter that stamps them. The stamp of a grant is its fence.
--
-- history  hash  'head' -> 'stamp count'; count % RING -> 'stamp type mode fence\nname\nactor\nowner'

local batch = require('runtime.batch')

local digits = batch.digits
local RING = 1024
local events = { RING = RING }
-- The head of each shard, which is read once in a run.
local stamps, counts = {}, {}

-- Returns the last stamp, which no fence so far is above, and the count of all events.
function events.last_fence()
  local shard = batch.shard
  if not stamps[shard] then
    local stamp, count = string.match(batch.read('HGET', batch.prefix .. 'history', 'head') or '0 0', '^(%d+) (%d+)$')
    stamps[shard], counts[shard] = stamp + 0, count + 0
  end
  return stamps[shard], counts[shard]
end

-- Counting from the clock keeps fences rising even after the counter itself is lost.
function events.next_fence()
  return math.max(batch.now_us, events.last_fence() + 1)
end

-- Makes every later fence greater than this one, and returns it.
function events.raise_fence(fence)
  local last, count = events.last_fence()
  if fence > last then
    stamps[batch.shard] = fence
    batch.write('HSET', batch.prefix .. 'history', 'head', string.format('%d %d', fence, count))
  end
  return fence
end

-- `event` is { type, name, mode, fence, actor, owner }, of which the last three may be nil. Returns its fence:
-- a new one if it had none. A fence that RedLock chose raises the counter.
function events.record(event)
  if event.type == 'queued' or event.type == 'left' then
    return nil
  end
  local stamp = math.max(events.next_fence(), event.fence or 0)
  local fence, count = event.fence or stamp, counts[batch.shard]
  stamps[batch.shard], counts[batch.shard] = stamp, count + 1
  local record = string.format('%d %s %s %d\n', stamp, event.type, event.mode, fence)
    .. event.name .. '\n' .. (event.actor or '') .. '\n' .. (event.owner or '')
  batch.write('HSET', batch.prefix .. 'history', 'head', string.format('%d %d', stamp, count + 1),
    digits(count % RING), record)
  return fence
end

-- Takes a name, and how long its events are to be kept. The ring does not use it.
function events.keep_history()
end

function events.read(record)
  local stamp, type, mode, fence, name, actor, owner =
    string.match(record, '^(%d+) (%S+) (%S+) (%d+)\n(.-)\n(.-)\n(.*)$')
  return {
    stamp = stamp + 0, type = type, mode = mode, fence = fence + 0, name = name,
    actor = actor ~= '' and actor or nil, owner = owner ~= '' and owner or nil,
  }
end

return events
