#!lua flags=allow-oom
-- Reads the halt of one shard, after accepting the losses up to the revision `resume_to` if that is given.
-- It also serves to show that the store runs scripts, and holds a format that this release reads.
--
-- Arguments: resume_to
-- Answers: ok = { halt, checking_ms }

local batch = require('runtime.batch')
local losses = require('runtime.losses')

return batch.serve(function(call)
  local state = batch.losses
  if not state then
    return { ok = { checking_ms = 0 } }
  elseif call.resume_to then
    losses.resume(state, call.resume_to)
  end
  return { ok = { halt = state.halt, checking_ms = state.checking_ms } }
end)
