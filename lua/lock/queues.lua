#!lua flags=allow-oom
-- Gives a part of one shard's queues, the longest first.
--
-- Arguments: skipped (how many earlier calls have read), limit, prefixes, search (optional, in lower case)
-- Answers: ok = { found = list of { waiters, name }, stopped_at }
--   stopped_at  if more may follow: { the length of the last queue that it looked at, the next call's `skipped` }

local batch = require('runtime.batch')
local has_prefix = require('runtime.has_prefix')
local scan = require('lock.lib.scan')

local function is_wanted(call, name)
  return has_prefix(name, call.prefixes) and (not call.search or scan.matches(name, call.search))
end

return batch.serve(function(call)
  local first, last = batch.digits(call.skipped), batch.digits(call.skipped + call.limit - 1)
  local scored, queues, found = batch.read('ZRANGE', batch.prefix .. 'queues', first, last, 'WITHSCORES'), {}, {}
  for at = 1, #scored / 2 do
    queues[at] = { -scored[2 * at], scored[2 * at - 1] }
  end
  local count = scan.visit(queues, function(queue)
    found[#found + 1] = is_wanted(call, queue[2]) and queue or nil
  end)
  local has_more = count < #queues or count == call.limit
  return { ok = { found = found, stopped_at = has_more and { queues[count][1], call.skipped + count } or nil } }
end)
