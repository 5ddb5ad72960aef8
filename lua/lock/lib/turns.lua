-- Decides who may enter a lock. `hand_over` is the one routine that serves waiters.
--
-- It gives a turn, not a lease. The waiter's own call starts the lease, so a dead waiter costs only the time
-- that it takes to notice that its instance is gone.

local batch = require('runtime.batch')
local freezes = require('lock.lib.freezes')
local instances = require('lock.lib.instances')
local order = require('lock.lib.order')
local pools = require('lock.lib.pools')
local queue = require('lock.lib.queue')
local state = require('lock.lib.state')

local turns = {}

local function has_room(lock, mode, slots)
  local inside = lock.holders + lock.turns
  if mode == 'exclusive' or lock.writer or (lock.turns > 0 and lock.turn_mode == 'exclusive') then
    return inside == 0
  end
  return slots == 0 or inside < slots
end

-- Returns the turn that a place or a call can have now, if any. In a pool it has the `members` for it.
local function find_turn(lock, waiter, slots, position)
  if not has_room(lock, waiter.mode, slots) then
    return nil
  elseif waiter.permits or waiter.member then
    local members = pools.choose(lock, waiter, position)
    return members and { members = members }
  end
  return {}
end

-- The id and position of the waiter to serve next. One that waits for a named member is passed while that is taken.
local function next_waiter(lock)
  local id, position = order.first(lock, 'queue')
  local named = lock.slots == pools.SLOTS and pools.first_servable(lock) or math.huge
  if named < position then
    return order.first(lock, 'named', named)
  end
  return id, position
end

-- A newcomer gets a turn only if it would be served next from the place that it would get.
function turns.admit_newcomer(lock, call)
  local position = order.position(call, lock.arrivals + 1)
  if lock.waiters > lock.turns and (not has_room(lock, call.mode, call.slots)
    or select(2, next_waiter(lock)) < position) then
    return nil
  end
  return find_turn(lock, call, call.slots, position)
end

-- Makes a waiter wait again, ahead of all who have had no turn.
function turns.take_back(lock, place)
  order.revoke_turn(lock, place)
  pools.assign(lock, place.members, nil)
  if place.never_queued then
    queue.record('queued', lock, place)
  end
  lock.turns, place.members, place.never_queued = lock.turns - 1, nil, nil
  state.save_place(lock, place)
  instances.set_status(lock, place, 'waiting')
end

-- Leaves turns only to those who override freezes, so that they wait for holders alone.
function turns.take_back_ordinary(lock)
  local id = lock.turns > 0 and order.first_ordinary_turn(lock)
  while id and batch.budget > 0 do
    turns.take_back(lock, select(2, state.get(lock, id)))
    batch.budget, id = batch.budget - 4, order.first_ordinary_turn(lock)
  end
  if id then
    lock.due, lock.has_backlog = batch.now_ms, true
  end
end

-- Gives a turn to each waiter at the head of the queue for whom there is room, and wakes it.
function turns.hand_over(lock)
  if lock.waiters == 0 then
    -- The stored index says whether it had waiters before this call. A freeze that has ended may have held them up.
    return lock.index == 'awaited' and freezes.load().entries[1] and freezes.forget(lock.name)
  end
  local freeze = not lock.writer and freezes.find(lock.name)
  if freeze then
    freezes.remember(lock, freeze)
    turns.take_back_ordinary(lock)
  end
  while lock.waiters > lock.turns and has_room(lock, 'shared', 0) do
    local id, position = next_waiter(lock)
    if not id and lock.slots == pools.SLOTS then
      return
    elseif lock.turns > 0 and batch.budget <= 0 then
      -- This run may admit no more readers. The lock is marked as due, so that the next run goes on.
      lock.due = math.min(lock.due, batch.now_ms)
      return
    end
    local _, place = state.get(lock, id)
    batch.budget = batch.budget - 2
    local turn = (not freeze or place.override_freeze) and find_turn(lock, place, lock.slots, position)
    if not turn then
      return
    end
    order.give_turn(lock, place, position)
    place.members = pools.assign(lock, turn.members, id)
    lock.turns, lock.turn_mode = lock.turns + 1, place.mode
    state.save_place(lock, place)
    instances.wake(lock, place, 'turn')
  end
end

return turns
