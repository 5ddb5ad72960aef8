-- Decides who may enter a lock. `hand_over` is the one routine that serves waiters.
--
-- It gives a turn, not a lease. The waiter's own call starts the lease, so a dead waiter costs only the time
-- that it takes to notice that its instance is gone.

local batch = require('runtime.batch')
local instances = require('lock.lib.instances')
local state = require('lock.lib.state')

local turns = {}

local function has_room(lock, mode, slots)
  local inside = lock.holders + lock.turns
  if mode == 'exclusive' or lock.writer or (lock.turns > 0 and lock.turn_mode == 'exclusive') then
    return inside == 0
  end
  return slots == 0 or inside < slots
end

-- Nobody passes a waiter.
function turns.admits_newcomer(lock, call)
  return lock.waiters == lock.turns and has_room(lock, call.mode, call.slots)
end

-- Gives a turn to each waiter at the head of the queue for whom there is room, and wakes it.
function turns.hand_over(lock)
  while lock.waiters > lock.turns and has_room(lock, 'shared', 0) do
    local rank = batch.digits(lock.turns)
    local _, place = state.get(lock, batch.read('ZRANGE', state.set(lock, 'queue'), rank, rank)[1])
    if not has_room(lock, place.mode, lock.slots) then
      return
    elseif lock.turns > 0 and batch.budget <= 0 then
      -- This run may admit no more readers. The lock is marked as due, so that the next run goes on.
      lock.due = math.min(lock.due, batch.now_ms)
      return
    end
    batch.budget = batch.budget - 2
    place.has_turn, lock.turns, lock.turn_mode = true, lock.turns + 1, place.mode
    state.save_place(lock, place)
    instances.wake(lock, place, 'turn')
  end
end

return turns
