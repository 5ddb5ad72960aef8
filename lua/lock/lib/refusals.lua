-- The refusals of an acquire that waiting cannot cure. Busy, frozen and a full queue come from `waiting.lua`.
--
-- To add one:
-- 1. Write a function here, and call it in `refusals.check`. A plain acquire of a lock that does not exist never
--    comes here, so if it can be refused too, make `is_plain` in `acquire.lua` false for it.
-- 2. Give its answer a variant of `Refusal` in `src/lock/error.rs`, and its words in `src/lock/routes/problems.rs`.
-- 3. Add a new code to `codes!` in `src/api/problem.rs` and to `problems.toml`, and run `make openapi`.

local evictions = require('lock.lib.evictions')
local instances = require('lock.lib.instances')
local pools = require('lock.lib.pools')
local queue = require('lock.lib.queue')
local sequences = require('lock.lib.sequences')

local refusals = {}

-- A request that had a place may have been removed from it while it slept.
function refusals.lost_place(call, lock, hold, place)
  local own = hold or place
  if call.had_place and not (own and own.request == call.request) then
    local refusal = instances.take_refusal(call) or place and place.request and 'superseded'
    return refusal == 'outdated' and { outdated = sequences.outdated_by(lock) } or refusal
  end
end

-- A holder keeps its members even if they are removed from the pool, but it gets no others.
local function members(call, lock, hold)
  if not (call.permits or call.member) then
    return call.whole_pool and not pools.members(lock) and 'unknown_pool'
  elseif hold and (hold.members or call.goal ~= 'reenter') then
    return not pools.satisfies(hold.members or {}, call) and 'other_members'
  end
  return not pools.members(lock) and 'unknown_pool'
    or not pools.satisfies(pools.members(lock), call) and 'no_such_member'
end

-- All who share a lock ask with the same `slots`. The token's own place does not count: this request replaces it.
local function slots_mismatch(call, lock, place)
  local others = lock.sharers - (place and place.mode == 'shared' and 1 or 0)
  if call.mode == 'shared' and others > 0 and lock.slots ~= call.slots then
    return lock.slots == pools.SLOTS and 'shared_as_pool' or { slots_mismatch = lock.slots }
  end
end

-- Two readers that both waited to write would deadlock.
local function upgrade(call, hold)
  return hold and hold.writes == 0 and call.mode == 'exclusive' and 'upgrade_refused'
end

-- A waiter can find this out by asking, before `outdate.lua` has come. Its place then ends, and is not kept.
local function outdated(call, lock, hold, place)
  local latest = call.sequence and not hold and sequences.latest(lock)
  if not latest or latest <= call.sequence then
    return nil
  elseif place and place.request == call.request then
    queue.detach(lock, place)
    queue.remove(lock, place, 'outdated', call.actor)
  end
  return { outdated = latest }
end

-- Returns the first refusal that applies, if any does.
function refusals.check(call, lock, hold, place)
  return not hold and not place and evictions.take(call) and 'evicted'
    or members(call, lock, hold)
    or slots_mismatch(call, lock, place)
    or upgrade(call, hold)
    or outdated(call, lock, hold, place)
end

return refusals
