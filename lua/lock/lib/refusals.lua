-- The refusals of an acquire that waiting cannot cure. Busy, frozen and a full queue come from `waiting.lua`.
--
-- To add one:
-- 1. Write a function here, and add it to CHECKS.
-- 2. Give its answer a variant of `Refusal` in `src/lock/error.rs`, and its words in `src/lock/routes/problems.rs`.
-- 3. Add a new code to `codes!` in `src/api/problem.rs` and to `problems.toml`, and run `make openapi`.

local evictions = require('lock.lib.evictions')
local idempotency = require('runtime.idempotency')
local instances = require('lock.lib.instances')
local pools = require('lock.lib.pools')
local queue = require('lock.lib.queue')
local sequences = require('lock.lib.sequences')

local refusals = {}

-- A request that had a place may have been removed from it while it slept.
local function lost_place(call, lock, hold, place)
  local own = hold or place
  if call.had_place and not (own and own.request == call.request) then
    local refusal = instances.take_refusal(call) or place and place.request and 'superseded'
    return refusal == 'outdated' and sequences.refusal(lock, sequences.outdated_by(lock)) or refusal
  end
end

local function evicted(call, _, hold, place)
  return not hold and not place and evictions.take(call) and 'evicted'
end

-- A holder keeps its members even if they are removed from the pool, but it gets no others.
local function members(call, lock, hold)
  if not (call.permits or call.member) then
    return call.whole_pool and not pools.members(lock) and 'unknown_pool'
  elseif hold and (hold.members or not call.reenter) then
    return not pools.satisfies(hold.members or {}, call) and 'other_members'
  end
  return not pools.members(lock) and 'unknown_pool'
    or not pools.satisfies(pools.members(lock), call) and 'no_such_member'
end

-- All who share a lock ask with the same `slots`. The token's own place does not count: this request replaces it.
local function slots_mismatch(call, lock, _, place)
  local others = lock.sharers - (place and place.mode == 'shared' and 1 or 0)
  if call.mode == 'shared' and others > 0 and lock.slots ~= call.slots then
    return lock.slots == pools.SLOTS and 'shared_as_pool' or { slots_mismatch = lock.slots }
  end
end

-- Two readers that both waited to write would deadlock.
local function upgrade(call, _, hold)
  return hold and hold.writes == 0 and call.mode == 'exclusive' and 'upgrade_refused'
end

-- A waiter can find this out by asking, before `outdate.lua` has come. Its place then ends, and is not kept.
local function outdated(call, lock, hold, place)
  local latest = call.sequence and not hold and sequences.latest(lock)
  if not latest or latest <= call.sequence then
    return nil
  elseif place and place.request == call.request then
    queue.detach(lock, place)
    queue.remove(lock, place, 'outdated', call)
  end
  return sequences.refusal(lock, latest)
end

local CHECKS = { evicted, members, slots_mismatch, upgrade, outdated }

-- Returns the answer that ends an attempt before it may enter or wait, if there is one.
-- `replay(record, call, lock, hold)` answers the repeat of a request that has an idempotency record.
function refusals.find(call, lock, hold, place, replay)
  local lost = lost_place(call, lock, hold, place)
  if lost then
    return lost
  end
  local repeated = idempotency.check(call.idempotency, replay, call, lock, hold)
  if repeated or lock.has_backlog then
    return repeated or 'again'
  end
  for _, check in ipairs(CHECKS) do
    local refusal = check(call, lock, hold, place)
    if refusal then
      return refusal
    end
  end
end

return refusals
