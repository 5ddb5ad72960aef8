#!lua flags=allow-oom
-- Removes the waiters that a grant has outdated. It follows the grant's answer, since until then the grant may be
-- taken back. If it never comes, each of those waiters is refused when it next asks.
--
-- Arguments: those of the acquire
-- Answers: ok

local batch = require('runtime.batch')
local queue = require('lock.lib.queue')
local sequences = require('lock.lib.sequences')
local transition = require('lock.lib.transition')

local function outdate(call, lock)
  -- An admin may have had the sequence forgotten meanwhile.
  local sequence = math.min(call.sequence, sequences.granted(lock.name) or 0)
  return queue.remove_outdated(lock, call, sequence) or 'ok'
end

return batch.serve(function(call)
  return transition(call, outdate)
end)
