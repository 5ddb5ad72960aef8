#!lua
-- Looks for a refusal that waiting cannot cure, before a multi-lock touches any of its locks.
--
-- Arguments: those of `acquire.lua`
-- Answers: ready, and those of `lib/refusals.lua`

local batch = require('runtime.batch')
local grants = require('lock.lib.grants')
local refusals = require('lock.lib.refusals')
local transition = require('lock.lib.transition')
local waiting = require('lock.lib.waiting')

local function check(call, lock, hold, place)
  return refusals.find(call, lock, hold, place, grants.ready_again) or grants.ready()
end

return batch.serve(function(call)
  return transition(waiting.with_defaults(call), check)
end)
