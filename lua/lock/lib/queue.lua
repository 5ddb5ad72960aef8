-- The places in a lock's queue.
--
-- queue:NAME  zset  id -> its number in the order of arrival. Those who have their turn are always first
-- kept:NAME   zset  id -> until when a place that has no request is kept

local batch = require('runtime.batch')
local instances = require('lock.lib.instances')
local state = require('lock.lib.state')

local digits = batch.digits
local queue = {}

-- Makes a place, which the caller must then `attach` or `leave`.
function queue.join(lock, call, has_turn)
  if lock.arrivals == 0 then
    state.clear(lock, 'queue', 'kept')
  end
  lock.waiters, lock.arrivals = lock.waiters + 1, lock.arrivals + 1
  if call.mode == 'shared' then
    lock.sharers, lock.slots = lock.sharers + 1, call.slots
  end
  if has_turn then
    lock.turns, lock.turn_mode = lock.turns + 1, call.mode
  end
  batch.write('ZADD', state.set(lock, 'queue'), digits(has_turn and 0 or lock.arrivals), call.id)
  return { id = call.id, owner = call.owner, mode = call.mode, has_turn = has_turn, since = batch.now_ms, keep_ms = 0 }
end

-- Makes the calling request the one that waits at a place.
function queue.attach(lock, place, call)
  instances.heartbeat()
  place.instance, place.request, place.keep_ms = batch.instance, call.request, call.keep_place_ms
  instances.set_status(lock, place, place.has_turn and 'turn_known' or 'waiting')
  state.save_place(lock, place)
end

-- Parts a place from its request. With a `refusal`, that request is woken and gets it as its answer.
function queue.detach(lock, place, refusal)
  if refusal then
    instances.wake(lock, place, refusal)
  else
    instances.forget(lock.name, place)
  end
  if place.kept_until then
    batch.write('ZREM', state.set(lock, 'kept'), place.id)
  end
  place.instance, place.request, place.kept_until = nil, nil, nil
end

function queue.remove(lock, place, refusal)
  queue.detach(lock, place, refusal)
  batch.write('ZREM', state.set(lock, 'queue'), place.id)
  batch.write('HDEL', lock.key, place.id)
  lock.waiters = lock.waiters - 1
  lock.turns = lock.turns - (place.has_turn and 1 or 0)
  lock.sharers = lock.sharers - (place.mode == 'shared' and 1 or 0)
end

-- A request ends without a grant. Its place is removed, or kept for `keep_ms`.
function queue.leave(lock, place, keep_ms)
  if keep_ms == 0 then
    return queue.remove(lock, place)
  end
  queue.detach(lock, place)
  place.kept_until = batch.now_ms + keep_ms
  lock.due = math.min(lock.due, place.kept_until)
  batch.write('ZADD', state.set(lock, 'kept'), digits(place.kept_until), place.id)
  state.save_place(lock, place)
end

return queue
