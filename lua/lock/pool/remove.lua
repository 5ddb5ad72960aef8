#!lua flags=allow-oom
-- Deletes a pool that nobody holds or waits for, if it is there.
--
-- Arguments: name, actor, subject, idempotency
-- Answers: ok, replayed, pool_in_use = view, idempotency_mismatch

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local idempotency = require('runtime.idempotency')
local pools = require('lock.lib.pools')
local transition = require('lock.lib.transition')
local view = require('lock.lib.view')

local function remove(call, lock)
  local answer = idempotency.check(call.idempotency, function() return 'replayed' end) or lock.has_backlog and 'again'
  if answer then
    return answer
  elseif lock.holders + lock.waiters > 0 and pools.members(lock) then
    return { pool_in_use = view.lock(lock) }
  elseif batch.read('ZSCORE', batch.prefix .. 'pools', call.name) then
    events.record({ type = 'pool_deleted', name = call.name }, call)
  end
  batch.write('UNLINK', pools.key(call.name))
  batch.write('ZREM', batch.prefix .. 'pools', call.name)
  idempotency.save(call.idempotency, '')
  return 'ok'
end

return batch.serve(function(call)
  return transition(call, remove)
end)
