-- An acquire by a token that does not hold the lock. It is granted, waits in the queue, or finds the lock busy.

local batch = require('runtime.batch')
local freezes = require('lock.lib.freezes')
local holds = require('lock.lib.holds')
local pools = require('lock.lib.pools')
local queue = require('lock.lib.queue')
local redlock = require('lock.lib.redlock')
local sequences = require('lock.lib.sequences')
local turns = require('lock.lib.turns')
local view = require('lock.lib.view')

local function asks_the_same(call, lock, place)
  return call.mode == place.mode and (call.mode == 'exclusive' or call.slots == lock.slots)
    and call.permits == place.permits and call.member == place.member and call.sequence == place.sequence
    and call.override_freeze == place.override_freeze and (call.priority == place.priority or place.has_turn)
end

-- A token has one place. A later request takes it over, or removes it if it asks for something else.
local function take_over(call, lock, place)
  if asks_the_same(call, lock, place) then
    queue.detach(lock, place, 'superseded')
    return place
  end
  queue.remove(lock, place, 'superseded', call.actor)
  turns.hand_over(lock)
end

local function may_enter(call, lock, place, freeze)
  if not place then
    -- RedLock chose its fence during a turn. If that turn is lost, the fence may no longer be the highest.
    return not freeze and not call.fence and turns.admits_newcomer(lock, call)
  elseif place.has_turn and (freeze or place.members and pools.lacks_any(lock, place.members)) then
    turns.take_back(lock, place)
  end
  call.members = place.members
  return place.has_turn and not (call.fence and redlock.is_fence_taken(lock, call))
end

-- A full queue has room for one that outdates a waiter.
local function has_room_to_wait(call, lock)
  return lock.waiters < call.max_waiters
    or lock.waiters == call.max_waiters and call.sequence and sequences.find_lower(lock, call.sequence)
end

-- What a newcomer that cannot enter does to the waiters. If it is about to be refused, it does nothing to them.
local function make_way(call, lock, freeze, will_wait)
  if call.override_freeze and (will_wait or require('lock.lib.overriding')(lock, call)) then
    -- A multi-lock may have its turn here while a freeze on another of its names holds it up.
    turns.take_back_ordinary(lock)
  end
  return will_wait and not may_enter(call, lock, nil, freeze) and queue.remove_outdated(lock, call)
end

-- Returns the new hold, or nil and the answer.
return function(call, lock, place)
  if place and place.request ~= call.request then
    place = take_over(call, lock, place)
  end
  local freeze = not call.override_freeze and freezes.find(lock.name)
  local wants_place = call.may_wait or call.keep_place_ms > 0
  local has_turn = may_enter(call, lock, place, freeze)
  if not place and not has_turn and (call.override_freeze or call.sequence) then
    if make_way(call, lock, freeze, wants_place and has_room_to_wait(call, lock)) then
      return nil, 'again'
    end
    has_turn = may_enter(call, lock, nil, freeze)
  end
  if has_turn and call.goal ~= 'turn' then
    if place then
      queue.remove(lock, place, 'granted')
      call.waited_ms = math.max(0, batch.now_ms - place.since)
    end
    return holds.grant(lock, call)
  end

  if not place and (has_turn or wants_place) then
    if lock.waiters >= call.max_waiters then
      return nil, 'queue_full'
    end
    place = queue.join(lock, call, has_turn)
  end
  if has_turn or call.may_wait then
    queue.attach(lock, place, call)
    return nil, has_turn and { ready = { next_fence = redlock.offer_fence() } } or 'queued'
  elseif place then
    queue.leave(lock, place, call.keep_place_ms, 'gave_up', call.actor)
    turns.hand_over(lock)
  end
  return nil, freeze and { frozen = freeze } or { busy = view.lock(lock, call.id) }
end
