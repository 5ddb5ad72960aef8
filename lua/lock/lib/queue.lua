-- The places in a lock's queue. `order.lua` keeps them in order, and `turns.lua` serves them.
--
-- kept:NAME  zset  id -> until when a place that has no request is kept

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local evictions = require('lock.lib.evictions')
local instances = require('lock.lib.instances')
local order = require('lock.lib.order')
local pools = require('lock.lib.pools')
local retention = require('lock.lib.retention')
local sequences = require('lock.lib.sequences')
local state = require('lock.lib.state')

-- Each way to lose a place, and the reason that its event gives.
local REASONS = {
  gave_up = 'gave_up', superseded = 'gave_up', dropped = 'dropped', no_such_member = 'dropped',
  evicted = 'evicted', outdated = 'outdated',
}
-- What a place remembers of its acquire. A request that differs in any of these cannot take the place over.
local ASKED = { 'mode', 'sequence', 'override_freeze', 'permits', 'member' }
local queue = {}

function queue.asks_the_same(call, lock, place)
  for _, field in ipairs(ASKED) do
    if call[field] ~= place[field] then
      return false
    end
  end
  return (call.mode == 'exclusive' or call.slots == lock.slots) and (call.priority == place.priority or place.has_turn)
end

function queue.wants_place(call)
  return call.may_wait or call.keep_place_ms > 0
end

function queue.record(type, lock, place, call, reason)
  events.record({
    type = type, name = lock.name, mode = place.mode, owner = place.owner, reason = reason,
    priority = place.priority, sequence = place.sequence,
  }, call, place.wants_history)
end

-- Makes a place, which the caller must then `attach` or `leave`. One that starts with a `turn` has not queued.
function queue.join(lock, call, turn)
  if lock.arrivals == 0 then
    state.clear(lock, 'queue', 'kept', 'named', 'wanted', 'sequences')
  end
  local place = {
    id = call.id, owner = call.owner, since = batch.now_ms, keep_ms = 0, has_turn = turn and true,
    priority = call.priority, wants_history = call.history_ms and true,
  }
  for _, field in ipairs(ASKED) do
    place[field] = call[field]
  end
  lock.waiters, lock.arrivals = lock.waiters + 1, lock.arrivals + 1
  if call.mode == 'shared' then
    lock.sharers, lock.slots = lock.sharers + 1, call.slots
  end
  if turn then
    lock.turns, lock.turn_mode = lock.turns + 1, call.mode
    place.never_queued, place.members = true, pools.assign(lock, turn.members, call.id)
  else
    if place.wants_history then
      retention.claim_for_place(call)
    end
    queue.record('queued', lock, place, call)
  end
  -- The turn of a request that only tries outdates nobody.
  if place.sequence and queue.wants_place(call) then
    sequences.add(lock, place)
  end
  order.insert(lock, place, order.position(place, lock.arrivals, place.has_turn))
  return place
end

-- Makes the calling request the one that waits at a place.
function queue.attach(lock, place, call)
  instances.heartbeat()
  place.instance, place.request, place.keep_ms = batch.instance, call.request, call.keep_place_ms
  instances.set_status(lock, place, place.has_turn and 'turn_known' or 'waiting')
  state.save_place(lock, place)
end

-- Parts a place from its request. If `why` is a refusal, that request is woken and gets it as its answer.
function queue.detach(lock, place, why)
  if instances.is_refusal(why) then
    instances.wake(lock, place, why)
  else
    instances.forget(lock.name, place)
  end
  if place.kept_until then
    batch.write('ZREM', state.set(lock, 'kept'), place.id)
  end
  place.instance, place.request, place.kept_until = nil, nil, nil
end

-- The one way in which a place ends. `why` is one of REASONS, or 'granted'.
function queue.remove(lock, place, why, call)
  if why == 'evicted' and place.kept_until then
    evictions.note(lock.name, place)
  end
  queue.detach(lock, place, why)
  order.remove(lock, place)
  pools.assign(lock, place.members, nil)
  if place.sequence then
    sequences.remove(lock, place)
  end
  batch.write('HDEL', lock.key, place.id)
  lock.waiters = lock.waiters - 1
  lock.turns = lock.turns - (place.has_turn and 1 or 0)
  lock.sharers = lock.sharers - (place.mode == 'shared' and 1 or 0)
  if REASONS[why] and (why == 'evicted' or not place.never_queued) then
    queue.record('left', lock, place, call, REASONS[why])
  end
  if place.wants_history then
    retention.withdraw_for_place(lock.name, place.id)
  end
end

-- A request ends without a grant. Its place is kept for `keep_ms`, or else removed.
function queue.leave(lock, place, keep_ms, why, call)
  if keep_ms == 0 then
    return queue.remove(lock, place, why, call)
  end
  queue.detach(lock, place)
  place.kept_until = batch.now_ms + keep_ms
  lock.due = math.min(lock.due, place.kept_until)
  batch.write('ZADD', state.set(lock, 'kept'), batch.digits(place.kept_until), place.id)
  state.save_place(lock, place)
end

-- Removes the waiters whose sequence is lower than `sequence`. Returns 'again' if the budget runs out first.
function queue.remove_outdated(lock, call, sequence)
  local id = sequence and sequences.find_lower(lock, sequence)
  if id then
    sequences.note_outdating(lock, sequence)
  end
  while id and batch.budget > 0 do
    queue.remove(lock, select(2, state.get(lock, id)), 'outdated', call)
    batch.budget, id = batch.budget - 4, sequences.find_lower(lock, sequence)
  end
  return id and 'again'
end

return queue
