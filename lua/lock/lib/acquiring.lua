-- The step of `acquire.lua`, which lists its arguments and answers.

local counts = require('lock.lib.counts')
local freezes = require('lock.lib.freezes')
local holds = require('lock.lib.holds')
local pools = require('lock.lib.pools')
local redlock = require('lock.lib.redlock')
local refusals = require('lock.lib.refusals')
local sequences = require('lock.lib.sequences')
local undo = require('lock.lib.undo')
local view = require('lock.lib.view')
local waiting = require('lock.lib.waiting')

-- The answer has all that the caller is told, so that nothing is left to fail after the grant.
local function show(call, lock, hold)
  local shown = view.hold(hold)
  shown.waited_ms = call.waited_ms
  shown.members = call.whole_pool and pools.members(lock) or shown.members
  shown.outdates_waiters = call.sequence and sequences.find_lower(lock, call.sequence) and true or nil
  return shown
end

local function granted(call, lock, hold)
  counts.save_record(call, hold.fence)
  return { ok = show(call, lock, hold) }
end

local function ready(hold)
  return { ready = { next_fence = redlock.offer_fence(), hold = view.hold(hold) } }
end

-- A copy of a re-entry adds no count. It succeeds only while the hold that it entered lasts.
local function replay(call, lock, hold, fence)
  if not hold or hold.fence ~= fence then
    return 'not_held'
  elseif call.goal == 'turn' or call.goal == 'check' then
    return ready(hold)
  end
  holds.confirm(lock, hold, 0, call.request)
  return { replayed = show(call, lock, hold) }
end

-- The token holds already. Its lease is renewed, and a re-entry adds a count.
local function acquire_again(call, lock, hold)
  if call.goal == 'turn' then
    return ready(hold)
  end
  local is_leftover = redlock.is_leftover(call, hold)
  local freeze = is_leftover and not call.override_freeze and freezes.find(lock.name)
  if freeze then
    return { frozen = freeze }
  end
  redlock.replace_leftover(call, lock, hold)
  if call.counts and not counts.adopt(lock, hold, call.counts) then
    return 'not_held'
  end
  counts.include(call, hold)
  local lease_before = { deadline = hold.deadline, ttl_ms = hold.ttl_ms }
  holds.confirm(lock, hold, call.ttl_ms, call.request)
  if not hold.request then
    hold.request, hold.added, hold.lease_before = call.request, is_leftover and 'grant' or 'lease', lease_before
  end
  if call.goal == 'reenter' then
    holds.add(lock, hold, call)
    hold.added = call.mode
  end
  hold.ttl_ms, hold.has_claims = math.max(hold.ttl_ms, call.ttl_ms), undo.claim(call)
  holds.save(lock, hold)
  return granted(call, lock, hold)
end

return function(call, lock, hold, place)
  call.mode, call.keep_place_ms = call.mode or 'exclusive', call.keep_place_ms or 0
  call.slots = (call.permits or call.member) and pools.SLOTS or call.slots or 0
  local answer = refusals.lost_place(call, lock, hold, place)
    or counts.check_record(call.idempotency, call.counts and hold, function(fence)
      return replay(call, lock, hold, fence + 0)
    end)
    or lock.has_backlog and 'again'
    or refusals.check(call, lock, hold, place)
    or call.goal == 'check' and { ready = { next_fence = 0 } }
    or hold and acquire_again(call, lock, hold)
  if not answer then
    hold, answer = waiting(call, lock, place)
    if hold and call.counts then
      counts.adopt(lock, hold, call.counts)
    end
  end
  return answer or granted(call, lock, hold)
end
