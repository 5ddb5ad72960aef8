#!lua
-- One attempt to acquire a lock. A waiting request makes this same call each time that it is woken.
--
-- Arguments: name, id (the token's digest), request (tells apart requests of one token), ttl_ms, max_waiters
-- Optional:  owner, actor, mode, slots, keep_place_ms, idempotency, history_ms,
--   priority, sequence, override_freeze, and for a pool permits, member or whole_pool
--   goal       'reenter' adds a count to a hold. 'turn' keeps others out, but starts no lease yet.
--              'check' only looks for a refusal that waiting cannot cure
--   may_wait   join the queue, or stay in it, if the goal is not reached now
--   had_place  an earlier attempt of this request was given a place
--   fence      the fence that RedLock chose while this request had its turn
--   counts     the whole counts of the hold, as RedLock's majority has them
-- Answers: ok = hold, replayed = hold, ready = { next_fence, hold }, queued, busy = view, frozen = freeze,
--   queue_full, not_held, idempotency_mismatch, and those of `lib/refusals.lua`

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local freezes = require('lock.lib.freezes')
local indexes = require('lock.lib.indexes')
local view = require('lock.lib.view')

local function is_plain(call)
  return not (call.mode or call.goal or call.had_place or call.fence or call.idempotency
    or call.priority or call.sequence or call.override_freeze or call.whole_pool)
end

-- The usual case, in fewer steps: a lock that does not exist has nothing to expire, and nobody to pass or wake.
local function create(call)
  local has_claims = call.history_ms and require('lock.lib.undo').claim(call)
  local fence = events.record({
    type = 'granted', name = call.name, mode = 'exclusive', actor = call.actor, owner = call.owner, waited_ms = 0,
  })
  local hold = {
    id = call.id, owner = call.owner, fence = fence, writes = 1, reads = 0, since = batch.now_ms,
    deadline = batch.now_ms + call.ttl_ms, ttl_ms = call.ttl_ms, request = call.request, added = 'grant',
  }
  hold.has_claims = has_claims
  indexes.create(call.name, hold)
  return { ok = view.hold(hold) }
end

-- A lost sequence would let an older pipeline in, and a lost re-entry would free the lock one release too early.
local function matters_until(call, hold)
  return not call.sequence and hold.count == 1 and hold.expires_at or nil
end

return batch.serve(function(call)
  if is_plain(call) and indexes.is_absent(call.name) and not freezes.find(call.name) then
    return call.keep_place_ms and require('lock.lib.evictions').take(call) and 'evicted' or create(call)
  end
  -- These are required here, so that a run of plain acquires never loads them.
  return require('lock.lib.transition')(call, require('lock.lib.acquiring'))
end, matters_until)
