#!lua flags=allow-oom
-- Reads the events that one shard has had since an earlier read, oldest first.
--
-- Arguments: seen (the count from the earlier answer; without it no events are read)
-- Answers: ok = { count (of all events so far), last_stamp, events, has_gap }

local batch = require('runtime.batch')
local ring = require('lock.lib.ring')

return batch.serve(function(call)
  local head = ring.head()
  local seen = call.seen or head.count
  -- A count that went back means that the store lost its data.
  local unseen = head.count >= seen and head.count - seen or head.count
  local events = ring.read(head.count - math.min(unseen, ring.SIZE), head.count - 1)
  local has_gap = unseen > ring.SIZE or head.count < seen
  return { ok = { count = head.count, last_stamp = head.stamp, events = events, has_gap = has_gap } }
end)
