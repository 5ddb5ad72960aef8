-- The step of `acquire.lua`, which lists its arguments and answers.

local counts = require('lock.lib.counts')
local freezes = require('lock.lib.freezes')
local holds = require('lock.lib.holds')
local pools = require('lock.lib.pools')
local queue = require('lock.lib.queue')
local redlock = require('lock.lib.redlock')
local refusals = require('lock.lib.refusals')
local sequences = require('lock.lib.sequences')
local view = require('lock.lib.view')
local waiting = require('lock.lib.waiting')

local function granted(call, hold)
  counts.save_record(call, hold.fence)
  sequences.note_granted(call)
  local shown = view.hold(hold)
  shown.waited_ms = call.waited_ms
  return { ok = shown }
end

local function ready(hold)
  return { ready = { next_fence = redlock.offer_fence(), hold = view.hold(hold) } }
end

-- A copy of a re-entry adds no count. It succeeds only while the hold that it entered lasts.
local function replay(call, lock, hold, fence)
  if not hold or hold.fence ~= fence then
    return 'not_held'
  elseif call.goal == 'turn' then
    return ready(hold)
  end
  holds.confirm(lock, hold, 0, call.request)
  return { replayed = view.hold(hold) }
end

-- The token holds already. Its lease is renewed, and a re-entry adds a count.
local function acquire_again(call, lock, hold)
  if call.goal == 'turn' then
    return ready(hold)
  elseif queue.remove_outdated(lock, call) then
    return 'again'
  end
  local freeze = redlock.is_leftover(call, hold) and not call.override_freeze and freezes.find(lock.name)
  if freeze then
    return { frozen = freeze }
  end
  redlock.replace_leftover(call, lock, hold)
  if call.counts and not counts.adopt(lock, hold, call.counts) then
    return 'not_held'
  end
  counts.include(call, hold)
  holds.confirm(lock, hold, call.ttl_ms, call.request)
  if call.goal == 'reenter' then
    holds.add(lock, hold, call)
    hold.request, hold.added = call.request, call.mode
  end
  hold.ttl_ms = math.max(hold.ttl_ms, call.ttl_ms)
  holds.save(lock, hold)
  return granted(call, hold)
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
    or hold and acquire_again(call, lock, hold)
  if not answer then
    hold, answer = waiting(call, lock, place)
    if hold and call.counts then
      counts.adopt(lock, hold, call.counts)
    end
  end
  return answer or granted(call, hold)
end
