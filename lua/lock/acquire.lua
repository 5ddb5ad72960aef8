#!lua
-- One try at a lock. A request's first try, each later check and its last are all this step.
--
-- Arguments: name, id, request, mode, slots, ttl_ms, owner, actor, memo,
--   goal         hold; reenter; or turn: keep others out, but start no lease yet
--   is_resumed   this request has had a place
--   may_stay     join the queue if the goal is not reached now
--   keep_ms, max_waiters,
--   fence        from RedLock, which chose it while this request had its turn; else empty
-- Answers: ok | replayed, hold    turn, next fence    held, next fence, hold    queued    busy, view
--   upgrade_refused    slots_mismatch, slots    superseded    evicted    full    mismatch    not_held

local batch = require('lib.batch')
local history = require('lib.history')
local holds = require('lib.holds')
local parking = require('lib.parking')
local queue = require('lib.queue')
local replay = require('lib.replay')
local state = require('lib.state')
local transition = require('lib.transition')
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
    return { 'held', (history.next_stamp()), hold.record }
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

local function as_waiter(lock, place, ask)
  if place and place.request ~= ask.request then
    if place.mode == ask.mode and (ask.mode == 'exclusive' or lock.slots == ask.slots) then
      queue.detach(lock, place, parking.SUPERSEDED)
    else
      place = queue.remove(lock, place, parking.SUPERSEDED)
      queue.hand_over(lock)
    end
  end
  -- A fence chosen for a turn that has since been lost may no longer be the highest.
  local may_enter = place and place.has_turn or not (place or ask.fence) and queue.admits_newcomer(lock, ask)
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
    return may_enter and { 'turn', (history.next_stamp()) } or { 'queued' }
  elseif place then
    queue.step_out(lock, place, ask.keep_ms)
    queue.hand_over(lock)
  end
  return view('busy', lock)
end

local function try(lock, party, ask)
  local hold = party and party.is_hold and party
  if ask.is_resumed and not (party and party.request == ask.request) then
    local fate = parking.take_fate(lock, ask) or party and not hold and party.request ~= '-' and 'superseded'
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

return batch.serve(function(name, id, request, mode, slots, ttl_ms, owner, actor, memo, goal, is_resumed, may_stay,
                            keep_ms, max_waiters, fence)
  -- The usual case, at half the cost: a lock that does not exist has nothing to end, pass or wake.
  local is_plain = mode == 'exclusive' and goal == 'hold' and is_resumed == '0' and memo == '' and fence == ''
  if is_plain and not state.exists(name) then
    fence = history.note('granted', name, mode, nil, actor, owner)
    return { 'ok', state.create(name, id, fence, ttl_ms, request, owner) }
  end
  return transition(name, id, try, {
    id = id, request = request, mode = mode, slots = slots + 0, ttl_ms = ttl_ms + 0, owner = owner, actor = actor,
    memo = memo, goal = goal, is_resumed = is_resumed == '1', may_stay = may_stay == '1', keep_ms = keep_ms + 0,
    max_waiters = max_waiters, fence = fence ~= '' and fence + 0,
  })
end)
