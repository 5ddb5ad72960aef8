-- An acquire by a token that does not hold the lock. It is granted, waits in the queue, or finds the lock busy.

local holds = require('lock.lib.holds')
local queue = require('lock.lib.queue')
local redlock = require('lock.lib.redlock')
local turns = require('lock.lib.turns')
local view = require('lock.lib.view')

-- A token has one place. A later request takes it over, or removes it if it asks for something else.
local function take_over(call, lock, place)
  if place.mode == call.mode and (call.mode == 'exclusive' or lock.slots == call.slots) then
    queue.detach(lock, place, 'superseded')
    return place
  end
  queue.remove(lock, place, 'superseded')
  turns.hand_over(lock)
end

local function may_enter(call, lock, place)
  if not place then
    -- RedLock chose its fence during a turn. If that turn is lost, the fence may no longer be the highest.
    return not call.fence and turns.admits_newcomer(lock, call)
  end
  return place.has_turn and not (call.fence and redlock.is_fence_taken(lock, call.fence))
end

-- Returns the new hold, or nil and the answer.
return function(call, lock, place)
  if place and place.request ~= call.request then
    place = take_over(call, lock, place)
  end
  local has_turn = may_enter(call, lock, place)
  if has_turn and call.goal ~= 'turn' then
    if place then
      queue.remove(lock, place)
    end
    return holds.grant(lock, call)
  end

  local stays = has_turn or call.may_wait
  if not place and (stays or call.keep_place_ms > 0) then
    if lock.waiters >= call.max_waiters then
      return nil, 'queue_full'
    end
    place = queue.join(lock, call, has_turn)
  end
  if stays then
    queue.attach(lock, place, call)
    return nil, has_turn and { ready = { next_fence = redlock.offer_fence() } } or 'queued'
  elseif place then
    queue.leave(lock, place, call.keep_place_ms)
    turns.hand_over(lock)
  end
  return nil, { busy = view.lock(lock, call.id) }
end
