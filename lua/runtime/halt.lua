#!lua flags=allow-oom
-- Reads the halt of one shard, after ending it if `resume` is set.
--
-- Arguments: resume
-- Answers: ok = the halt, or ok alone if there is none

local batch = require('runtime.batch')
local losses = require('runtime.losses')

return batch.serve(function(call)
  local state = batch.losses
  if state and call.resume then
    losses.resume(state)
  end
  return state and state.halt and { ok = state.halt } or 'ok'
end)
