-- A lock's waiters, and the one hand-over routine.
--
-- queue:NAME  zset  id -> its number in the order of arrival
-- kept:NAME   zset  id -> until when a place that has no request is kept
--
-- Hand-over gives a turn, not a lease. The waiter's own call claims it, so a dead waiter costs
-- only the time that it takes to notice that its instance is gone.

local batch = require('lib.batch')
local parking = require('lib.parking')
local state = require('lib.state')

local digits = batch.digits
local queue = {}

local function has_room(lock, mode, slots)
  local inside = lock.holders + lock.turns
  if mode == 'exclusive' or lock.writer ~= '-' or (lock.turns > 0 and lock.turn_mode == 'exclusive') then
    return inside == 0
  end
  return slots == 0 or inside < slots
end

-- Nobody passes a waiter.
function queue.admits_newcomer(lock, ask)
  return lock.waiters == lock.turns and has_room(lock, ask.mode, ask.slots)
end

-- Makes a place, to be parked or kept. One that starts with a turn goes to the front, since
-- turns are always the head of the queue.
function queue.join(lock, ask, has_turn)
  if lock.arrivals == 0 then
    state.clear(lock, 'queue', 'kept')
  end
  lock.waiters, lock.arrivals = lock.waiters + 1, lock.arrivals + 1
  if ask.mode == 'shared' then
    lock.sharers, lock.slots = lock.sharers + 1, ask.slots
  end
  if has_turn then
    lock.turns, lock.turn_mode = lock.turns + 1, ask.mode
  end
  batch.write('ZADD', state.set(lock, 'queue'), digits(has_turn and 0 or lock.arrivals), ask.id)
  return {
    id = ask.id, mode = ask.mode, has_turn = has_turn, since = batch.now_ms, keep_ms = 0, kept_until = 0,
    instance = '-', request = '-', owner = ask.owner,
  }
end

-- Parts a place from its request. With `fate`, the request is told so.
function queue.detach(lock, place, fate)
  if fate then
    parking.mark(lock, place, fate)
  else
    parking.unmark(lock, place)
  end
  if place.kept_until > 0 then
    batch.write('ZREM', state.set(lock, 'kept'), place.id)
  end
  place.instance, place.request, place.kept_until = '-', '-', 0
end

function queue.park(lock, place, ask)
  parking.beat()
  place.instance, place.request, place.keep_ms = batch.instance, ask.request, ask.keep_ms
  parking.mark(lock, place, place.has_turn and parking.OCCUPIED or parking.WAITING)
  state.store_place(lock, place)
end

function queue.remove(lock, place, fate)
  queue.detach(lock, place, fate)
  batch.write('ZREM', state.set(lock, 'queue'), place.id)
  batch.write('HDEL', lock.key, place.id)
  lock.waiters = lock.waiters - 1
  lock.turns = lock.turns - (place.has_turn and 1 or 0)
  lock.sharers = lock.sharers - (place.mode == 'shared' and 1 or 0)
end

-- A request ends without a grant: its place goes, or is kept for as long as it asked.
function queue.step_out(lock, place, keep_ms)
  if keep_ms == 0 then
    return queue.remove(lock, place)
  end
  queue.detach(lock, place)
  place.kept_until = batch.now_ms + keep_ms
  lock.due = math.min(lock.due, place.kept_until)
  batch.write('ZADD', state.set(lock, 'kept'), digits(place.kept_until), place.id)
  state.store_place(lock, place)
end

-- Gives a turn to each waiter at the head for whom there is room.
function queue.hand_over(lock)
  while lock.waiters > lock.turns and has_room(lock, 'shared', 0) do
    local rank = digits(lock.turns)
    local place = state.party(lock, batch.read('ZRANGE', state.set(lock, 'queue'), rank, rank)[1])
    if not has_room(lock, place.mode, lock.slots) then
      return
    elseif lock.turns > 0 and batch.budget <= 0 then
      -- More readers than one run may admit: being due brings the next run here.
      lock.due = math.min(lock.due, batch.now_ms)
      return
    end
    batch.budget = batch.budget - 2
    place.has_turn, lock.turns, lock.turn_mode = true, lock.turns + 1, place.mode
    state.store_place(lock, place)
    parking.mark(lock, place, parking.TURN)
  end
end

return queue
