#!lua flags=allow-oom
-- Removes one holder or waiter, or every holder. Many readers take several calls.
--
-- Arguments: name, id or all, actor, idempotency
--   evicted, up_to_fence  from the answer `more`. At first they are 0, and nil or RedLock's limit
-- Answers: ok = evicted, replayed = evicted, more = { evicted, up_to_fence }, idempotency_mismatch

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local queue = require('lock.lib.queue')
local redlock = require('lock.lib.redlock')
local state = require('lock.lib.state')
local transition = require('lock.lib.transition')

local function replay(evicted)
  return { replayed = evicted + 0 }
end

local function oldest_hold(lock)
  local id = lock.writer or batch.read('ZRANGE', state.set(lock, 'fences'), '0', '0')[1]
  return id and state.find(lock, id)
end

local function evict(call, lock, hold, place)
  hold, place = redlock.limit(call.up_to_fence, hold, place)
  local repeated = idempotency.check(call.idempotency, replay)
  if repeated or lock.has_backlog then
    return repeated or 'again'
  elseif hold then
    holds.finish(lock, hold, 'evicted', call.actor)
  elseif place then
    queue.remove(lock, place, 'evicted')
  end
  local evicted = call.evicted + ((hold or place) and 1 or 0)
  -- Holds that are granted between two calls of one eviction stay.
  local up_to_fence = call.up_to_fence or events.last_fence()
  hold = call.all and oldest_hold(lock)
  while hold and hold.fence <= up_to_fence do
    if batch.budget <= 0 then
      return { more = { evicted = evicted, up_to_fence = up_to_fence } }
    end
    holds.finish(lock, hold, 'evicted', call.actor)
    batch.budget, evicted, hold = batch.budget - 4, evicted + 1, oldest_hold(lock)
  end
  idempotency.save(call.idempotency, batch.digits(evicted))
  return { ok = evicted }
end

return batch.serve(function(call)
  return transition(call, evict)
end)
