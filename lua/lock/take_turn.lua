#!lua
-- Keeps others out of one lock of a multi-lock, but starts no lease yet. `acquire.lua` then does that.
--
-- Arguments: those of `acquire.lua`
-- Answers: ready = { hold }, with the hold if the token holds already, and the refusals of `acquire.lua`

local batch = require('runtime.batch')
local transition = require('lock.lib.transition')
local waiting = require('lock.lib.waiting')

return batch.serve(function(call)
  return transition(waiting.with_defaults(call), waiting.take_turn)
end)
