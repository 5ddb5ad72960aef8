#!lua flags=allow-oom
-- The newest events of one shard, oldest first.
--
-- Arguments: seen (the count from an earlier answer, or 0), most
-- Answers: ok, the count of all events so far, events

local batch = require('lib.batch')
local history = require('lib.history')

return batch.serve(function(seen, most)
  local _, count = history.head()
  -- A count that went back means that the store lost its data.
  local unseen = count >= seen + 0 and count - seen or count
  local positions = {}
  for number = count - math.min(unseen, most + 0, history.RING), count - 1 do
    positions[#positions + 1] = batch.digits(number % history.RING)
  end
  if #positions == 0 then
    return { 'ok', count }
  end
  return { 'ok', count, unpack(batch.read('HMGET', batch.area .. 'history', unpack(positions))) }
end)
