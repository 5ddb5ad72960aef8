#!lua
-- The second round of an acquire: starts the lease on this node, under the fence that a majority's offers gave.
--
-- Arguments and answers: those of `lua/lock/acquire.lua`, and the arguments
--   fence   which was chosen while the request had its turn
--   counts  the whole counts of the hold, as the majority has them, if it is re-entered
--   is_copy the hold exists on other nodes, so it passes no freeze

local batch = require('runtime.batch')
local fences = require('redlock.lib.fences')
local freezes = require('lock.lib.freezes')
local grants = require('lock.lib.grants')
local holds = require('lock.lib.holds')
local reentries = require('redlock.lib.reentries')
local refusals = require('lock.lib.refusals')
local transition = require('lock.lib.transition')
local waiting = require('lock.lib.waiting')

local function replay(record, call, lock, hold)
  return not (call.counts and reentries.read_record(record, hold)) and grants.replay(record, call, lock, hold)
end

local function answer(call, lock, hold, waited_ms)
  local granted = grants.answer(call, lock, hold, waited_ms)
  reentries.save_record(call, hold.fence)
  return granted
end

-- This node may still have an earlier hold of the token, whose release it missed. The new grant takes its place.
local function acquire_again(call, lock, hold)
  local is_leftover = call.fence > hold.fence
  if is_leftover then
    local freeze = not call.override_freeze and freezes.find(lock.name)
    if freeze then
      return { frozen = freeze }
    end
    local writes = call.mode == 'exclusive' and 1 or 0
    hold.fence = call.fence
    reentries.adopt(lock, hold, { fence = hold.fence, writes = writes, reads = 1 - writes })
    holds.record('granted', lock, hold, call)
  end
  if call.counts and not reentries.adopt(lock, hold, call.counts) then
    return 'not_held'
  end
  reentries.include(call, hold)
  holds.acquire_again(lock, hold, call, is_leftover and 'grant' or 'lease')
  return answer(call, lock, hold)
end

local function acquire(call, lock, hold, place)
  local refusal = refusals.find(call, lock, hold, place, replay)
  if refusal then
    return refusal
  elseif hold then
    return acquire_again(call, lock, hold)
  end
  -- If the turn of the first round is lost, the fence may no longer be the highest.
  place = place and place.request == call.request and place
  local turn = place and waiting.turn_at(call, lock, place)
  if not turn or fences.is_taken(lock, call) then
    return waiting.give_up(call, lock, place)
  end
  local granted, waited_ms = waiting.enter(call, lock, turn)
  if call.counts then
    reentries.adopt(lock, granted, call.counts)
  end
  return answer(call, lock, granted, waited_ms)
end

return batch.serve(function(call)
  return transition(waiting.with_defaults(call), acquire)
end, grants.matters_until)
