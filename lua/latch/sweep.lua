#!lua flags=allow-oom
-- Takes the latches that have run out off a shard's list.
--
-- Arguments: none
-- Answers: ok = { next_deadline_ms }, which is absent if no latch is left; again

local batch = require('runtime.batch')
local latches = require('latch.lib.latches')

return batch.serve(function()
  local due = batch.prefix .. 'latch-due'
  local first = batch.read('ZRANGE', due, '0', '0', 'WITHSCORES')
  local deadline = tonumber(first[2])
  if not deadline or deadline > batch.now_ms then
    return { ok = { next_deadline_ms = deadline } }
  end
  local most = batch.digits(math.max(batch.budget, 0))
  for _, name in ipairs(batch.read('ZRANGEBYSCORE', due, '-inf', batch.digits(batch.now_ms), 'LIMIT', '0', most)) do
    latches.unlist(name)
    batch.budget = batch.budget - 1
  end
  return 'again'
end)
