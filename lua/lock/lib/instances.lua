-- Records which instance has each waiting request, and wakes the request there.
-- An instance that stops sending heartbeats counts as dead, and upkeep then drops its waiters.
--
-- instances        zset  instance -> when it will count as dead
-- parked:INSTANCE  zset  'request id name' -> the request's status
--
-- A notification can be lost, so the status is stored too. Upkeep reports it to the instance every 50 ms.

local batch = require('runtime.batch')

-- The deadline is rewritten once a beat, so an instance always has 5 s from when it was last heard.
local LIFE_MS, BEAT_MS = 5300, 300
-- Statuses are read by range, so their order matters: from 'turn' on, the request must be woken.
-- With 'turn_known', a multi-lock request has seen its turn, and keeps it while it waits for other locks.
local SCORES = {
  waiting = '0', turn_known = '1', turn = '2', evicted = '3', superseded = '4', outdated = '5', no_such_member = '6',
}
local REFUSALS = { ['3'] = 'evicted', ['4'] = 'superseded', ['5'] = 'outdated', ['6'] = 'no_such_member' }

local instances = {}

local function parked(instance)
  return batch.prefix .. 'parked:' .. instance
end

local function entry(name, place)
  return place.request .. ' ' .. place.id .. ' ' .. name
end

function instances.heartbeat()
  local key = batch.prefix .. 'instances'
  local left_ms = (batch.read('ZSCORE', key, batch.instance) or 0) - batch.now_ms
  if left_ms <= 0 then
    -- This instance counted as dead, so its waiters in this shard may have been dropped.
    batch.notify(batch.instance, 'wake_shard', batch.shard)
  end
  if left_ms <= LIFE_MS - BEAT_MS or left_ms > LIFE_MS then
    batch.write('ZADD', key, batch.digits(batch.now_ms + LIFE_MS), batch.instance)
  end
end

function instances.is_refusal(status)
  return REFUSALS[SCORES[status]] ~= nil
end

-- Stores the status of the request at a place. A kept place has no request.
function instances.set_status(lock, place, status)
  if place.request then
    batch.write('ZADD', parked(place.instance), SCORES[status], entry(lock.name, place))
  end
end

-- Sets the status, and makes the request ask again.
function instances.wake(lock, place, status)
  if place.request then
    instances.set_status(lock, place, status)
    batch.notify(place.instance, 'wake', place.request)
  end
end

function instances.forget(name, place)
  if place.request then
    batch.write('ZREM', parked(place.instance), entry(name, place))
  end
end

-- Says why a request of this instance lost its place, and forgets it. It is nil if the place was only dropped.
function instances.take_refusal(call)
  local key, own = parked(batch.instance), entry(call.name, call)
  local score = batch.read('ZSCORE', key, own)
  if score then
    batch.write('ZREM', key, own)
  end
  return REFUSALS[score]
end

-- Lists up to `most` requests of an instance, from status `first` to status `last`, or to the end.
function instances.requests(instance, first, last, most)
  local found = batch.read('ZRANGEBYSCORE', parked(instance), SCORES[first], SCORES[last] or '+inf',
    'LIMIT', '0', most)
  for index, text in ipairs(found) do
    local request, id, name = string.match(text, '^(%S+) (%S+) (.*)$')
    found[index] = { request = request, id = id, name = name, instance = instance }
  end
  return found
end

return instances
