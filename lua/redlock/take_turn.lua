#!lua
-- The first round of an acquire: keeps others out of this node, and offers a fence.
--
-- Arguments and answers: those of `lua/lock/take_turn.lua`, and `ready` has the offer as `next_fence`

local batch = require('runtime.batch')
local fences = require('redlock.lib.fences')
local transition = require('lock.lib.transition')
local waiting = require('lock.lib.waiting')

return batch.serve(function(call)
  local answer = transition(waiting.with_defaults(call), waiting.take_turn)
  if type(answer) == 'table' and answer.ready then
    answer.ready.next_fence = fences.offer()
  end
  return answer
end)
