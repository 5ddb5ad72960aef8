#!lua flags=allow-oom
-- Starts, changes or ends a freeze in one shard. The first shard decides, and the others get its answer.
--
-- Arguments: prefix, ttl_ms (0 ends it), reason, actor, max_freezes, max_own (optional), idempotency
--   decided  the first shard's answer
-- Answers: ok = { version, expires_at, is_new }, replayed = the same, too_many_freezes, too_many_own_freezes = count,
--   idempotency_mismatch

local batch = require('runtime.batch')
local freezes = require('lock.lib.freezes')
local idempotency = require('runtime.idempotency')

-- No call of an older change can arrive later than this, not even a repeat with its Idempotency-Key.
local REMEMBER_MS = 310 * 1000

local function replay(result)
  return { replayed = cmsgpack.unpack(result) }
end

local function set(call)
  local entries, in_force, own, old = {}, 0, 0, nil
  for _, entry in ipairs(freezes.load().entries) do
    if entry.prefix == call.prefix then
      old = entry
    elseif entry.forget_at > batch.now_ms then
      entries[#entries + 1] = entry
      in_force = in_force + (entry.expires_at > batch.now_ms and 1 or 0)
      own = own + (entry.expires_at > batch.now_ms and entry.actor == call.actor and 1 or 0)
    end
  end
  if not call.decided and call.ttl_ms > 0 and in_force >= call.max_freezes then
    return 'too_many_freezes'
  elseif not call.decided and call.max_own and own >= call.max_own then
    return { too_many_own_freezes = own }
  end
  local decided = call.decided or {
    version = freezes.next_version(), expires_at = call.ttl_ms > 0 and batch.now_ms + call.ttl_ms or 0,
    is_new = not (old and old.expires_at > batch.now_ms),
  }
  -- Two changes of one prefix may reach the shards in either order. The one that the first shard got last wins.
  if not old or old.version < decided.version then
    entries[#entries + 1] = {
      prefix = call.prefix, reason = call.reason, actor = call.actor, expires_at = decided.expires_at,
      version = decided.version, forget_at = math.max(decided.expires_at, batch.now_ms + REMEMBER_MS),
    }
    freezes.save(entries)
  end
  idempotency.save(call.idempotency, cmsgpack.pack(decided))
  return { ok = decided }
end

return batch.serve(function(call)
  return idempotency.check(call.idempotency, replay) or set(call)
end)
