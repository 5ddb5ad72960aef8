-- The step of lock/acquire.lua: `ask` has its arguments, and each function returns one of its answers.

local batch = require('lib.batch')
local holds = require('lib.holds')
local parking = require('lib.parking')
local queue = require('lib.queue')
local redlock = require('lib.redlock')
local replay = require('lib.replay')
local view = require('lib.view')

local function granted(hold, ask)
  if ask.memo ~= '' then
    replay.record(ask.memo, batch.digits(hold.fence))
  end
  return { 'ok', hold.record }
end

local function as_holder(lock, hold, ask, is_replay)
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

local function as_waiter(lock, place, ask)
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

return function(lock, party, ask)
  local hold = party and party.is_hold and party
  if ask.has_had_place and not (party and party.request == ask.request) then
    local is_taken_over = party and not hold and party.request ~= '-'
    local fate = parking.take_fate(lock, ask) or is_taken_over and 'superseded'
    if fate then
      return { fate }
    end
  end
  local earlier = replay.find(ask.memo)
  if earlier and earlier[1] == 'mismatch' then
    return earlier
  elseif earlier then
    return hold and hold.fence == earlier[2] + 0 and as_holder(lock, hold, ask, true) or { 'not_held' }
  elseif lock.is_behind then
    return { 'again' }
  end
  -- A token may change its mind about the place that it has.
  local other_sharers = lock.sharers - (party and party.mode == 'shared' and 1 or 0)
  if ask.mode == 'shared' and other_sharers > 0 and lock.slots ~= ask.slots then
    return { 'slots_mismatch', lock.slots }
  end
  return hold and as_holder(lock, hold, ask) or as_waiter(lock, party, ask)
end
