-- What an acquire does for a token that holds the lock, and for one that does not. `ask` has the
-- arguments of lock/acquire.lua, and each function returns one of its answers.

local batch = require('lib.batch')
local holds = require('lib.holds')
local parking = require('lib.parking')
local queue = require('lib.queue')
local redlock = require('lib.redlock')
local replay = require('lib.replay')
local view = require('lib.view')

local entering = {}

local function granted(hold, ask)
  if ask.memo ~= '' then
    replay.record(ask.memo, batch.digits(hold.fence))
  end
  return { 'ok', hold.record }
end

function entering.as_holder(lock, hold, ask, is_replay)
  if ask.mode == 'exclusive' and hold.writes == 0 and not is_replay then
    return { 'upgrade_refused' }
  elseif ask.goal == 'turn' then
    return { 'held', redlock.offer_fence(), hold.record }
  end
  holds.confirm(lock, hold, ask.request, is_replay and 0 or ask.ttl_ms)
  if is_replay then
    return { 'replayed', hold.record }
  end
  if ask.goal == 'reenter' then
    holds.add(lock, hold, ask.mode, ask.slots)
    hold.request, hold.added = ask.request, ask.mode
  elseif ask.fence and ask.fence > hold.fence then
    hold.fence = ask.fence
    holds.note('granted', lock, hold, ask.actor)
  end
  hold.ttl = math.max(hold.ttl, ask.ttl_ms)
  holds.save(lock, hold)
  return granted(hold, ask)
end

local function has_way(lock, place, ask)
  if not place then
    -- A fence chosen for a turn that has since been lost may no longer be the highest.
    return not ask.fence and queue.admits_newcomer(lock, ask)
  end
  return place.has_turn and not (ask.fence and redlock.is_taken(lock, ask.fence))
end

function entering.as_waiter(lock, place, ask)
  if place and place.request ~= ask.request then
    if place.mode == ask.mode and (ask.mode == 'exclusive' or lock.slots == ask.slots) then
      queue.detach(lock, place, parking.SUPERSEDED)
    else
      place = queue.remove(lock, place, parking.SUPERSEDED)
      queue.hand_over(lock)
    end
  end
  local may_enter = has_way(lock, place, ask)
  if may_enter and ask.goal ~= 'turn' then
    if place then
      queue.remove(lock, place)
    end
    return granted(holds.grant(lock, ask), ask)
  end
  local wants_place = may_enter or ask.may_stay or ask.keep_ms > 0
  if wants_place and not place and lock.waiters >= tonumber(ask.max_waiters) then
    return { 'full' }
  end
  place = place or wants_place and queue.join(lock, ask, may_enter)
  if may_enter or ask.may_stay then
    queue.park(lock, place, ask)
    return may_enter and { 'turn', redlock.offer_fence() } or { 'queued' }
  elseif place then
    queue.step_out(lock, place, ask.keep_ms)
    queue.hand_over(lock)
  end
  return view('busy', lock)
end

return entering
