#!lua
-- One attempt to acquire a lock. A waiting request makes this same call each time that it is woken.
--
-- Arguments: name, id (the token's digest), request (tells apart requests of one token), ttl_ms, max_waiters
-- Optional:  owner, actor, subject, note, mode, slots, keep_place_ms, idempotency, history_ms,
--   priority, sequence, override_freeze, and for a pool permits, member or whole_pool
--   reenter    add a count, if the token holds already
--   may_wait   join the queue, or stay in it, if the lock cannot be had now
--   had_place  an earlier attempt of this request was given a place
-- Answers: ok = hold, or only its fence if it is that of a new lock,
--   replayed = hold, not_held, and those of `lib/refusals.lua` and `lib/waiting.lua`

local batch = require('runtime.batch')
local evictions = require('lock.lib.evictions')
local freezes = require('lock.lib.freezes')
local grants = require('lock.lib.grants')
local holds = require('lock.lib.holds')
local indexes = require('lock.lib.indexes')
local refusals = require('lock.lib.refusals')
local transition = require('lock.lib.transition')
local waiting = require('lock.lib.waiting')

local function acquire(call, lock, hold, place)
  local refusal = refusals.find(call, lock, hold, place, grants.replay)
  if refusal then
    return refusal
  end
  if hold then
    holds.acquire_again(lock, hold, call, 'lease')
    return grants.answer(call, lock, hold)
  end
  local turn, answer = waiting.seek_turn(call, lock, place)
  if not turn then
    return answer
  end
  return grants.answer(call, lock, waiting.enter(call, lock, turn))
end

-- The arguments that `create` honours. Any other takes the way through `acquire`.
local IS_PLAIN = {
  name = true, id = true, request = true, ttl_ms = true, max_waiters = true, owner = true, actor = true,
  subject = true, note = true, may_wait = true, history_ms = true, keep_place_ms = true,
}

local function can_create(call)
  for name in pairs(call) do
    if not IS_PLAIN[name] then
      return false
    end
  end
  return indexes.is_absent(call.name) and not freezes.find(call.name)
end

-- The usual case, in fewer steps: a lock that does not exist has nothing to expire, and nobody to pass or wake.
local function create(call)
  if evictions.take(call) then
    return 'evicted'
  end
  local hold = holds.new(call)
  hold.writes = 1
  holds.record_grant(hold, call, 0)
  indexes.create(call.name, hold)
  return { ok = hold.fence }
end

local function matters_until(call, granted)
  return type(granted) == 'number' and batch.now_ms + call.ttl_ms or grants.matters_until(call, granted)
end

return batch.serve(function(call)
  if can_create(call) then
    return create(call)
  end
  return transition(waiting.with_defaults(call), acquire)
end, matters_until)
