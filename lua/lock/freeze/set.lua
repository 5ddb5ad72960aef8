#!lua flags=allow-oom
-- Starts, changes or lifts freezes in one shard. The first decides and notes the events, and the others follow it.
--
-- Arguments: prefix, ttl_ms (0 lifts), reason, change_id, max_freezes
-- Optional:  starts_at, max_own, actor, subject, note, idempotency
--   all      without a reason, lift however many the prefix has
--   decided  the first shard's answer
-- Answers: ok = { version, expires_at, is_new }, replayed = the same, too_many_freezes, too_many_own_freezes = count,
--   several_freezes = freezes, idempotency_mismatch

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local freezes = require('lock.lib.freezes')
local idempotency = require('runtime.idempotency')

-- No call of an older change can arrive later than this, not even a repeat with its Idempotency-Key.
local REMEMBER_MS = 310 * 1000

local function replay(result)
  return { replayed = cmsgpack.unpack(result) }
end

-- Whether a change, or the entry that it left, is about `freeze`.
local function covers(change, freeze)
  return change.prefix == freeze.prefix and (not change.reason or change.reason == freeze.reason)
end

-- A version follows the clock in microseconds, so it tells when a freeze began that was not planned.
local function record(type, call, freeze)
  events.record({
    type = type, name = freeze.prefix, reason = freeze.reason, change_id = call.change_id,
    starts_at = freeze.starts_at or math.floor(freeze.version / 1000), expires_at = freeze.expires_at,
  }, call)
end

-- Returns the decision, or nil and the refusal.
local function decide(call)
  local replaced, others, own = {}, 0, 0
  for _, entry in ipairs(freezes.load().entries) do
    if entry.expires_at > batch.now_ms and covers(call, entry) then
      replaced[#replaced + 1] = entry
    elseif entry.expires_at > batch.now_ms then
      others, own = others + 1, own + (entry.actor == call.actor and 1 or 0)
    end
  end
  local decided = { version = freezes.next_version(), expires_at = 0, is_new = not replaced[1] }
  if call.ttl_ms == 0 and #replaced > 1 and not call.all then
    return nil, { several_freezes = replaced }
  elseif call.ttl_ms == 0 then
    for _, freeze in ipairs(replaced) do
      record('lifted', call, freeze)
    end
    return decided
  elseif others >= call.max_freezes then
    return nil, 'too_many_freezes'
  elseif decided.is_new and call.max_own and own >= call.max_own then
    return nil, { too_many_own_freezes = own }
  end
  decided.expires_at = (call.starts_at or batch.now_ms) + call.ttl_ms
  record('frozen', call, {
    prefix = call.prefix, reason = call.reason, starts_at = call.starts_at, expires_at = decided.expires_at,
    version = decided.version,
  })
  return decided
end

-- Two changes may reach the shards in either order. The one that the first shard got last wins.
local function apply(call, decided)
  local entries = {}
  for _, entry in ipairs(freezes.load().entries) do
    if entry.version >= decided.version and covers(entry, call) then
      return
    elseif entry.forget_at > batch.now_ms and not (entry.version < decided.version and covers(call, entry)) then
      entries[#entries + 1] = entry
    end
  end
  -- Only a planned start is kept. Another shard's clock may be behind, and must not put off any other.
  entries[#entries + 1] = {
    prefix = call.prefix, reason = call.reason, actor = call.actor, starts_at = call.starts_at,
    expires_at = decided.expires_at, version = decided.version,
    forget_at = math.max(decided.expires_at, batch.now_ms + REMEMBER_MS),
  }
  freezes.save(entries)
end

local function set(call)
  local decided, refusal = call.decided, nil
  if not decided then
    decided, refusal = decide(call)
  end
  if refusal then
    return refusal
  end
  apply(call, decided)
  idempotency.save(call.idempotency, cmsgpack.pack(decided))
  return { ok = decided }
end

return batch.serve(function(call)
  return idempotency.check(call.idempotency, replay) or set(call)
end)
