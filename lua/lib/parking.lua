-- Which instance each waiting request is parked on. A waiter lives as long as its instance is heard.
--
-- instances        zset  instance -> when it will count as dead
-- parked:INSTANCE  zset  'request id name' -> one of the marks below
--
-- The mark is the truth and the notice a hint: an instance that missed one finds the mark.

local batch = require('lib.batch')

-- The deadline is rewritten once a beat, so an instance always has 5 s from when it was last heard.
local LIFE_MS, BEAT_MS = 5300, 300

local parking = {
  WAITING = '0',
  TURN = '1',
  EVICTED = '2',
  SUPERSEDED = '3',
  -- A turn that its request knows of, and keeps while it gathers other locks.
  OCCUPIED = '4',
}

function parking.lot(instance)
  return batch.area .. 'parked:' .. instance
end

local function entry(lock, place)
  return place.request .. ' ' .. place.id .. ' ' .. lock.name
end

function parking.beat()
  local instances = batch.area .. 'instances'
  local left_ms = (batch.read('ZSCORE', instances, batch.instance) or 0) - batch.now_ms
  if left_ms <= 0 then
    -- Its waiters in this shard may have been dropped, so all must check again.
    batch.notify(batch.instance, 'lapsed ' .. string.match(batch.area, '{(.*)}'))
  end
  if left_ms <= LIFE_MS - BEAT_MS or left_ms > LIFE_MS then
    batch.write('ZADD', instances, batch.digits(batch.now_ms + LIFE_MS), batch.instance)
  end
end

-- A kept place has no request, and so no mark.
function parking.mark(lock, place, mark)
  if place.request ~= '-' then
    batch.write('ZADD', parking.lot(place.instance), mark, entry(lock, place))
    if mark ~= parking.WAITING and mark ~= parking.OCCUPIED then
      batch.notify(place.instance, 'wake ' .. place.request)
    end
  end
end

function parking.unmark(lock, place)
  if place.request ~= '-' then
    batch.write('ZREM', parking.lot(place.instance), entry(lock, place))
  end
end

-- For a request of this instance that has lost its place: 'evicted', 'superseded', or nil if it
-- was only dropped.
function parking.take_fate(lock, ask)
  local lot, mine = parking.lot(batch.instance), entry(lock, ask)
  local mark = batch.read('ZSCORE', lot, mine)
  if mark then
    batch.write('ZREM', lot, mine)
  end
  return mark == parking.EVICTED and 'evicted' or mark == parking.SUPERSEDED and 'superseded' or nil
end

return parking
