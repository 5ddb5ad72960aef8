#!lua flags=allow-oom
-- Reads the newest events of one shard, oldest first.
--
-- Arguments: seen (the count from an earlier answer, or 0), most
-- Answers: ok = { count (of all events so far), events }

local batch = require('runtime.batch')
local events = require('lock.lib.events')

return batch.serve(function(call)
  local _, count = events.last_fence()
  -- A count that went back means that the store lost its data.
  local unseen = count >= call.seen and count - call.seen or count
  local positions = {}
  for number = count - math.min(unseen, call.most, events.RING), count - 1 do
    positions[#positions + 1] = batch.digits(number % events.RING)
  end
  local found = #positions > 0 and batch.read('HMGET', batch.prefix .. 'history', unpack(positions)) or {}
  for index, record in ipairs(found) do
    found[index] = events.read(record)
  end
  return { ok = { count = count, events = found } }
end)
