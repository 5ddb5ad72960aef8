-- The frame of every lock script: end what has run out, take one step, hand over, save.
-- No script frees a lock outside it, so none can skip the hand-over.

local batch = require('lib.batch')
local holds = require('lib.holds')
local queue = require('lib.queue')
local records = require('lib.records')
local state = require('lib.state')

local function expire(lock, party)
  if party.is_hold and party.deadline <= batch.now_ms then
    holds.finish(lock, party, 'expired', '')
  elseif not party.is_hold and party.kept_until > 0 and party.kept_until <= batch.now_ms then
    queue.remove(lock, party)
  else
    return party
  end
end

-- Ends the parties in a set of deadlines whose time has come, and returns the next deadline.
local function expire_set(lock, kind)
  local set = state.set(lock, kind)
  while true do
    local first = batch.read('ZRANGE', set, '0', '0', 'WITHSCORES')
    local deadline = first[2] and first[2] + 0 or records.NEVER
    if deadline > batch.now_ms or batch.budget <= 0 then
      return deadline
    end
    batch.budget = batch.budget - 4
    expire(lock, state.party(lock, first[1]))
  end
end

local function catch_up(lock)
  local due = records.NEVER
  if lock.writer ~= '-' then
    local writer = expire(lock, state.party(lock, lock.writer))
    due = writer and writer.deadline or due
  elseif lock.holders > 0 then
    due = expire_set(lock, 'leases')
  end
  lock.due = lock.waiters > 0 and math.min(due, expire_set(lock, 'kept')) or due
  -- Until the rest is cleared, a refusal or a view could be false.
  lock.is_behind = lock.due <= batch.now_ms
end

-- Calls step(lock, party, ...), where party is the hold or place of `id` if it has one.
return function(name, id, step, ...)
  local lock, party = state.load(name, id)
  if lock.due <= batch.now_ms then
    -- First, so that no backlog lets the caller use a hold that has ended.
    party = party and expire(lock, party)
    catch_up(lock)
    queue.hand_over(lock)
    party = party and state.party(lock, id)
  end
  local answer = step(lock, party, ...)
  queue.hand_over(lock)
  state.save(lock)
  return answer
end
