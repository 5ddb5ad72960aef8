-- The reasons for refusing an acquire at once, however long it would wait.
--
-- To add one, write a function here and call it at the bottom. Then give its answer a variant of `Refusal` in
-- `src/lock/error.rs`, and its words in `src/lock/routes/problems.rs`.

local instances = require('lock.lib.instances')

local refusals = {}

-- A request that had a place may have been removed from it while it slept.
function refusals.lost_place(call, hold, place)
  local own = hold or place
  if call.had_place and not (own and own.request == call.request) then
    return instances.take_refusal(call) or place and place.request and 'superseded'
  end
end

-- All who share a lock ask with the same `slots`. The token's own place does not count, since it may be replaced.
local function slots_mismatch(call, lock, place)
  local others = lock.sharers - (place and place.mode == 'shared' and 1 or 0)
  return call.mode == 'shared' and others > 0 and lock.slots ~= call.slots and { slots_mismatch = lock.slots }
end

-- Two readers that both waited to write would deadlock.
local function upgrade(call, hold)
  return hold and hold.writes == 0 and call.mode == 'exclusive' and 'upgrade_refused'
end

-- Returns the first refusal that applies, if any does.
function refusals.check(call, lock, hold, place)
  return slots_mismatch(call, lock, place) or upgrade(call, hold)
end

return refusals
