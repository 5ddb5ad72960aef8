-- The answers of an acquire that succeeds. Its idempotency record starts with the fence.

local batch = require('runtime.batch')
local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local pools = require('lock.lib.pools')
local sequences = require('lock.lib.sequences')
local view = require('lock.lib.view')

local grants = {}

-- The answer has all that the caller is told, so that nothing is left to fail after the grant.
local function show(call, lock, hold, waited_ms)
  local shown = view.hold(hold)
  shown.waited_ms = waited_ms
  shown.members = call.whole_pool and pools.members(lock) or shown.members
  shown.outdates_waiters = call.sequence and sequences.find_lower(lock, call.sequence) and true or nil
  return shown
end

function grants.answer(call, lock, hold, waited_ms)
  idempotency.save(call.idempotency, batch.digits(hold.fence))
  return { ok = show(call, lock, hold, waited_ms) }
end

-- The answer to a request that may now start its lease, or whose token has `hold` already.
function grants.ready(hold)
  return { ready = { next_fence = 0, hold = hold and view.hold(hold) } }
end

local function is_of(hold, record)
  return hold and hold.fence == tonumber(string.match(record, '^%d+'))
end

-- A copy of a re-entry adds no count. It succeeds only while the hold that it entered lasts.
function grants.replay(record, call, lock, hold)
  if not is_of(hold, record) then
    return 'not_held'
  end
  holds.confirm(lock, hold, 0, call.request)
  return { replayed = show(call, lock, hold) }
end

function grants.ready_again(record, _, _, hold)
  return is_of(hold, record) and grants.ready(hold) or 'not_held'
end

-- A lost sequence would let an older pipeline in, and a lost re-entry would free the lock one release too early.
function grants.matters_until(call, hold)
  return not call.sequence and hold.count == 1 and hold.expires_at or nil
end

return grants
