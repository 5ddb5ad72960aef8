#!lua
-- One try at a lock. A request's first try, each later check and its last are all this step.
--
-- Arguments: name, id, request, mode, slots, ttl_ms, owner, actor, memo,
--   goal      hold; reenter; or turn: keep others out, but start no lease yet
--   has_had_place,
--   may_stay  join the queue if the goal is not reached now
--   keep_ms, max_waiters,
--   fence     from RedLock, which chose it while this request had its turn; else empty
-- Answers: ok | replayed, hold    turn, next fence    held, next fence, hold    queued    busy, view
--   upgrade_refused    slots_mismatch, slots    superseded    evicted    full    mismatch    not_held    again

local batch = require('lib.batch')
local entering = require('lib.entering')
local history = require('lib.history')
local parking = require('lib.parking')
local replay = require('lib.replay')
local state = require('lib.state')
local transition = require('lib.transition')

local function try(lock, party, ask)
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
    return hold and hold.fence == earlier[2] + 0 and entering.as_holder(lock, hold, ask, true) or { 'not_held' }
  elseif lock.is_behind then
    return { 'again' }
  end
  -- A token may change its mind about the place that it has.
  local other_sharers = lock.sharers - (party and party.mode == 'shared' and 1 or 0)
  if ask.mode == 'shared' and other_sharers > 0 and lock.slots ~= ask.slots then
    return { 'slots_mismatch', lock.slots }
  end
  return hold and entering.as_holder(lock, hold, ask) or entering.as_waiter(lock, party, ask)
end

return batch.serve(function(name, id, request, mode, slots, ttl_ms, owner, actor, memo, goal, has_had_place, may_stay,
                            keep_ms, max_waiters, fence)
  -- The usual case, in fewer steps: a lock that does not exist has nothing to end, pass or wake.
  local is_plain = mode == 'exclusive' and goal == 'hold' and has_had_place == '0' and memo == '' and fence == ''
  if is_plain and not state.exists(name) then
    fence = history.note('granted', name, mode, nil, actor, owner)
    return { 'ok', state.create(name, id, fence, ttl_ms, request, owner) }
  end
  return transition(name, id, try, {
    id = id, request = request, mode = mode, slots = slots + 0, ttl_ms = ttl_ms + 0, owner = owner, actor = actor,
    memo = memo, goal = goal, has_had_place = has_had_place == '1', may_stay = may_stay == '1',
    keep_ms = keep_ms + 0, max_waiters = max_waiters, fence = fence ~= '' and fence + 0,
  })
end)
