-- An acquire by a token that does not hold the lock. It gets a turn, waits in the queue, or finds the lock busy.
--
-- A turn is { place, members }: its place if it has one, and in a pool the members that are set aside for it.
-- Answers: queued, busy = view, frozen = freeze, queue_full

local batch = require('runtime.batch')
local freezes = require('lock.lib.freezes')
local grants = require('lock.lib.grants')
local holds = require('lock.lib.holds')
local overriding = require('lock.lib.overriding')
local pools = require('lock.lib.pools')
local queue = require('lock.lib.queue')
local refusals = require('lock.lib.refusals')
local sequences = require('lock.lib.sequences')
local turns = require('lock.lib.turns')
local view = require('lock.lib.view')

local waiting = {}

-- Rust leaves out the arguments that have their default.
function waiting.with_defaults(call)
  call.mode, call.keep_place_ms = call.mode or 'exclusive', call.keep_place_ms or 0
  call.slots = (call.permits or call.member) and pools.SLOTS or call.slots or 0
  return call
end

local function freeze_for(call)
  return not call.override_freeze and freezes.find(call.name)
end

-- A token has one place. A later request takes it over, or removes it if it asks for something else.
local function take_over(call, lock, place)
  if queue.asks_the_same(call, lock, place) then
    queue.detach(lock, place, 'superseded')
    return place
  end
  queue.remove(lock, place, 'superseded', call)
  turns.hand_over(lock)
end

-- Returns the turn of a place, if it has one that no freeze and no change of its pool has undone.
function waiting.turn_at(call, lock, place)
  if place.has_turn and (freeze_for(call) or place.members and pools.lacks_any(lock, place.members)) then
    turns.take_back(lock, place)
  end
  return place.has_turn and { place = place, members = place.members }
end

local function turn_for_newcomer(call, lock)
  return not freeze_for(call) and turns.admit_newcomer(lock, call)
end

-- A full queue has room for one that outdates a waiter.
local function has_room_to_wait(call, lock)
  return lock.waiters < call.max_waiters
    or lock.waiters == call.max_waiters and call.sequence and sequences.find_lower(lock, call.sequence)
end

-- What a newcomer that cannot enter does to the waiters. If it is about to be refused, it does nothing to them.
-- Returns 'again' if the run's budget ends first.
local function make_way(call, lock)
  local will_wait = queue.wants_place(call) and has_room_to_wait(call, lock)
  if call.override_freeze and (will_wait or overriding(lock, call)) then
    -- A multi-lock may have its turn here while a freeze on another of its names holds it up.
    turns.take_back_ordinary(lock)
  end
  if will_wait and not turn_for_newcomer(call, lock) then
    return queue.remove_outdated(lock, call, call.sequence)
  end
end

-- The answer to a request that gets nothing now, and waits no longer. Its place is kept or removed.
function waiting.give_up(call, lock, place)
  if place then
    queue.leave(lock, place, call.keep_place_ms, 'gave_up', call)
    turns.hand_over(lock)
  end
  local freeze = freeze_for(call)
  return freeze and { frozen = freeze } or { busy = view.lock(lock, call.id) }
end

local function wait(call, lock, place)
  if not place and queue.wants_place(call) then
    if lock.waiters >= call.max_waiters then
      return 'queue_full'
    end
    place = queue.join(lock, call)
  end
  if not call.may_wait then
    return waiting.give_up(call, lock, place)
  end
  queue.attach(lock, place, call)
  return 'queued'
end

-- Returns the request's turn, or nil and its answer.
function waiting.seek_turn(call, lock, place)
  if place and place.request ~= call.request then
    place = take_over(call, lock, place)
  end
  local turn
  if place then
    turn = waiting.turn_at(call, lock, place)
  else
    turn = turn_for_newcomer(call, lock)
  end
  if not turn and not place and (call.override_freeze or call.sequence) then
    if make_way(call, lock) == 'again' then
      return nil, 'again'
    end
    turn = turn_for_newcomer(call, lock)
  end
  if turn then
    return turn
  end
  return nil, wait(call, lock, place)
end

-- Turns a turn into a hold. Returns that, and for how long the request has had its place.
function waiting.enter(call, lock, turn)
  local waited_ms
  if turn.place then
    queue.remove(lock, turn.place, 'granted')
    waited_ms = math.max(0, batch.now_ms - turn.place.since)
  end
  return holds.grant(lock, call, turn.members, waited_ms), waited_ms
end

-- The step of a request that wants its turn, but no lease yet.
function waiting.take_turn(call, lock, hold, place)
  local refusal = refusals.find(call, lock, hold, place, grants.ready_again)
  if refusal or hold then
    return refusal or grants.ready(hold)
  end
  local turn, answer = waiting.seek_turn(call, lock, place)
  if not turn then
    return answer
  elseif not turn.place and lock.waiters >= call.max_waiters then
    return 'queue_full'
  end
  queue.attach(lock, turn.place or queue.join(lock, call, turn), call)
  return grants.ready()
end

return waiting
