#!lua
-- Makes a pool, or replaces its members. An added member is handed over at once.
--
-- Arguments: name, members, actor, subject, idempotency
-- Answers: ok = { pool, is_new, has_waiters }, replayed = the same, idempotency_mismatch

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local idempotency = require('runtime.idempotency')
local pools = require('lock.lib.pools')
local transition = require('lock.lib.transition')

local function set(call, lock)
  local function outcome(result)
    return { pool = pools.view(lock, call.members), is_new = result == 'new', has_waiters = lock.waiters > 0 }
  end
  local answer = idempotency.check(call.idempotency, function(result) return { replayed = outcome(result) } end)
  if answer or lock.has_backlog then
    return answer or 'again'
  end
  local result = batch.read('ZSCORE', batch.prefix .. 'pools', call.name) and 'changed' or 'new'
  batch.write('SET', pools.key(call.name), cmsgpack.pack(call.members))
  batch.write('ZADD', batch.prefix .. 'pools', '0', call.name)
  lock.pool, lock.member_set = call.members, nil
  events.record({ type = 'pool_set', name = call.name, size = #call.members }, call)
  idempotency.save(call.idempotency, result)
  return { ok = outcome(result) }
end

return batch.serve(function(call)
  return transition(call, set)
end)
