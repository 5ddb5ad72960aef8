-- The frame of every change to a lock: end what has run out, take one step, hand over, save.
-- So no release can skip the hand-over. Only two changes are made outside it: `acquire.lua` creates a lock that
-- does not exist, and an eviction erases one that cannot be read.

local batch = require('runtime.batch')
local damage = require('lock.lib.damage')
local freezes = require('lock.lib.freezes')
local holds = require('lock.lib.holds')
local indexes = require('lock.lib.indexes')
local queue = require('lock.lib.queue')
local records = require('lock.lib.records')
local state = require('lock.lib.state')
local turns = require('lock.lib.turns')

local function expire(lock, hold, place)
  if hold and hold.deadline <= batch.now_ms then
    holds.finish(lock, hold, 'expired')
  elseif place and place.kept_until and place.kept_until <= batch.now_ms then
    queue.remove(lock, place, 'dropped')
  end
end

-- Expires the members of a set of deadlines, as far as the budget goes, and returns the next deadline.
local function expire_set(lock, kind)
  while true do
    local first = batch.read('ZRANGE', state.set(lock, kind), '0', '0', 'WITHSCORES')
    local deadline = tonumber(first[2] or records.NEVER)
    if deadline > batch.now_ms or batch.budget <= 0 then
      return deadline
    end
    batch.budget = batch.budget - 4
    expire(lock, state.get(lock, first[1]))
  end
end

local function expire_all(lock)
  local due = records.NEVER
  if lock.writer then
    local writer = state.get(lock, lock.writer)
    expire(lock, writer)
    due = lock.writer and writer.deadline or due
  elseif lock.holders > 0 then
    due = expire_set(lock, 'leases')
  end
  lock.due = lock.waiters > 0 and math.min(due, expire_set(lock, 'kept')) or due
  -- While some have yet to expire, a refusal or a view could be false. Such steps answer 'again'.
  lock.has_backlog = lock.due <= batch.now_ms
end

local function run(call, step)
  local lock, hold, place = state.load(call.name, call.id)
  if lock.due <= batch.now_ms or (lock.turns > 0 and freezes.find(lock.name)) then
    -- Expire the caller's own hold first. `expire_all` may stop early, and must not leave it usable.
    expire(lock, hold, place)
    expire_all(lock)
    turns.hand_over(lock)
    if hold or place then
      hold, place = state.find(lock, call.id)
    end
  end
  local answer = step(call, lock, hold, place)
  turns.hand_over(lock)
  indexes.save(lock)
  return answer
end

-- Returns step(call, lock, hold, place) for the lock `call.name`. The hold or place is that of `call.id`, if any.
-- For a damaged lock it returns on_damage(call), or fails if that is not given.
return function(call, step, on_damage)
  local ok, answer = pcall(run, call, step)
  if ok then
    return answer
  end
  return damage.handle(answer, call, on_damage)
end
