#!lua
-- One attempt to acquire a lock. A waiting request makes this same call each time that it is woken.
--
-- Arguments: name, id (the token's digest), request (tells apart requests of one token), ttl_ms, max_waiters
-- Optional:  owner, actor, mode, slots, keep_place_ms, idempotency
--   goal       'reenter' adds a count to a hold. 'turn' keeps others out, but starts no lease yet
--   may_wait   join the queue, or stay in it, if the goal is not reached now
--   had_place  an earlier attempt of this request was given a place
--   fence      the fence that RedLock chose while this request had its turn
-- Answers: ok = hold, replayed = hold, ready = { next_fence, hold }, queued, busy = view, queue_full, not_held,
--   idempotency_mismatch, and those of `lib/refusals.lua`

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local state = require('lock.lib.state')
local view = require('lock.lib.view')

local function is_plain(call)
  return not (call.mode or call.goal or call.had_place or call.fence or call.idempotency)
end

-- The usual case, in fewer steps: a lock that does not exist has nothing to expire, and nobody to pass or wake.
local function create(call)
  local fence = events.record({
    type = 'granted', name = call.name, mode = 'exclusive', actor = call.actor, owner = call.owner,
  })
  local hold = {
    id = call.id, owner = call.owner, fence = fence, writes = 1, reads = 0, since = batch.now_ms,
    deadline = batch.now_ms + call.ttl_ms, ttl_ms = call.ttl_ms, request = call.request, added = 'grant',
  }
  state.create(call.name, hold)
  return { ok = view.hold(hold) }
end

return batch.serve(function(call)
  if is_plain(call) and state.is_absent(call.name) then
    return create(call)
  end
  -- These are required here, so that a run of plain acquires never loads them.
  return require('lock.lib.transition')(call, require('lock.lib.acquiring'))
end)
