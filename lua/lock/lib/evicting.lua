-- One call of `evict.lua`, which lists its arguments and answers.

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local indexes = require('lock.lib.indexes')
local queue = require('lock.lib.queue')
local state = require('lock.lib.state')
local transition = require('lock.lib.transition')
local view = require('lock.lib.view')

local function replay(evicted)
  return { replayed = evicted + 0 }
end

local function succeed(call, evicted)
  idempotency.save(call.idempotency, batch.digits(evicted))
  return { ok = evicted }
end

-- The hold with the lowest fence, from `lowest` on.
local function oldest_hold(lock, lowest)
  local id = lock.writer
    or batch.read('ZRANGEBYSCORE', state.set(lock, 'fences'), batch.digits(lowest), '+inf', 'LIMIT', '0', '1')[1]
  return id and state.get(lock, id)
end

local function evict_one(call, lock, hold, place)
  local is_meant = hold and hold.fence == (call.fence or hold.fence) and hold.fence <= (call.up_to_fence or hold.fence)
  if is_meant and call.only ~= 'waiter' then
    holds.finish(lock, hold, 'evicted', call)
  elseif place and call.only ~= 'holder' and not call.fence and not call.up_to_fence then
    queue.remove(lock, place, 'evicted', call)
  else
    return succeed(call, 0)
  end
  return succeed(call, 1)
end

local function evict_all(call, lock)
  -- Holds that are granted between two calls of one eviction stay.
  local evicted, up_to_fence = call.evicted, call.up_to_fence or events.last_fence()
  local hold = oldest_hold(lock, 0)
  while hold and hold.fence <= up_to_fence do
    if batch.budget <= 0 then
      return { more = { evicted = evicted, up_to_fence = up_to_fence } }
    end
    holds.finish(lock, hold, 'evicted', call)
    batch.budget, evicted, hold = batch.budget - 4, evicted + 1, oldest_hold(lock, 0)
  end
  -- This fails on any damage that a view would show, and so leads to `clear`.
  view.lock(lock)
  return succeed(call, evicted)
end

local function is_for_all(call)
  return call.all and not call.fence and call.only ~= 'waiter'
end

local function evict(call, lock, hold, place)
  local repeated = idempotency.check(call.idempotency, replay)
  if repeated or lock.has_backlog then
    return repeated or 'again'
  elseif is_for_all(call) then
    return evict_all(call, lock)
  elseif call.fence and not call.id then
    hold = oldest_hold(lock, call.fence)
  end
  return evict_one(call, lock, hold, place)
end

-- Its waiters are woken, and join a new queue.
local function clear(call)
  local repeated = idempotency.check(call.idempotency, replay)
  if repeated then
    return repeated
  end
  indexes.erase(call.name)
  events.record({ type = 'evicted', name = call.name, mode = 'exclusive' }, call)
  batch.notify('all', 'wake_shard', batch.shard)
  return succeed(call, call.evicted + 1)
end

return function(call)
  return transition(call, evict, is_for_all(call) and clear)
end
