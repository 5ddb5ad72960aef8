-- The steps of `leave.lua`, which lists their arguments.

local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local instances = require('lock.lib.instances')
local queue = require('lock.lib.queue')
local sequences = require('lock.lib.sequences')
local transition = require('lock.lib.transition')
local undo = require('lock.lib.undo')
local waiting = require('lock.lib.waiting')

local leaving = {}

-- A caller that keeps its place gets its turn back, for its next request, unless it is outdated by now.
local function undo_grant(call, lock, hold)
  local turn = { members = hold.members }
  hold.has_claims = nil
  holds.finish(lock, hold, 'released', call)
  undo.withdraw_claims(call)
  if call.keep_place_ms > 0 and not (call.sequence and call.sequence < sequences.latest(lock)) then
    queue.leave(lock, queue.join(lock, call, turn), call.keep_place_ms)
  end
end

-- The token held before this request, and goes on holding. A lease that it may have been told of is never shortened.
local function undo_repeat(call, lock, hold)
  local added, before = hold.added, call.is_refused and not hold.is_seen and hold.lease_before
  if before then
    hold.deadline, hold.ttl_ms = before.deadline, before.ttl_ms
  end
  undo.withdraw_claims(call)
  if added == 'lease' then
    undo.close(lock, hold)
    return holds.save(lock, hold)
  end
  idempotency.forget(call.idempotency)
  local writes = added == 'exclusive' and 1 or 0
  holds.subtract(lock, hold, writes, 1 - writes, call)
end

function leaving.step(call, lock, hold, place)
  local own = hold or place
  if not hold or hold.request ~= call.request then
    -- It may have had a grant that ran out, or was evicted, before anybody heard of it.
    undo.withdraw_claims(call)
  end
  if not own or own.request ~= call.request then
    instances.take_refusal(call)
  elseif place then
    queue.leave(lock, place, place.keep_ms, 'gave_up', call)
  elseif hold.is_seen and not call.is_refused then
    return
  elseif hold.added == 'grant' and call.undo ~= 'place' then
    idempotency.forget(call.idempotency)
    undo_grant(call, lock, hold)
  elseif call.undo == 'reentry' or call.is_refused then
    undo_repeat(call, lock, hold)
  end
end

-- Nothing is to be undone in a damaged lock: the eviction that clears it removes all that the request left there.
function leaving.run(call, step)
  transition(waiting.with_defaults(call), step, function() return true end)
  return 'ok'
end

return leaving
