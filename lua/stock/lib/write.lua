-- The steps around every write to stock: its idempotency record, and the lock that may guard it.
--
-- Every write takes: ledger_size, actor, reference, reason, lock ({ name, fence, is_shared }), idempotency,
-- is_hurried
-- and may answer: not_held = the lock's name, idempotency_mismatch
--
-- fence:LOCK            string  the highest fence that has written under this lock
-- exclusive-fence:LOCK  string  the highest that has done so with an exclusive hold

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

-- A write comes within seconds of the check of its token, so no fence that this has forgotten can follow.
local FENCE_KEPT_MS = 24 * 3600 * 1000

local function highest(kind, lock)
  return tonumber(batch.read('GET', batch.prefix .. kind .. ':' .. lock.name) or '0')
end

local function raise(kind, lock)
  local fence, expires_ms = math.max(lock.fence, highest(kind, lock)), batch.now_ms + FENCE_KEPT_MS
  batch.write('SET', batch.prefix .. kind .. ':' .. lock.name, batch.digits(fence), 'PXAT', batch.digits(expires_ms))
end

-- Rust has asked the lock for the token's fence, and sends none if the token does not hold it. The hold may
-- have ended since. A write by a later holder proves that it has, unless both of them share the lock.
local function is_held(lock)
  return lock.fence and lock.fence >= highest(lock.is_shared and 'exclusive-fence' or 'fence', lock)
end

local function note_write(lock)
  raise('fence', lock)
  if not lock.is_shared then
    raise('exclusive-fence', lock)
  end
end

-- `check` is the function of `checks.lua` for the keys that the change writes. A change loads all its SKUs
-- before its first write, and each is checked then.
-- `change(call)` returns the answer and, if it made a change, the text for the idempotency record.
-- `replay(text, call)` turns that text into the answer to a repeat.
return function(check, change, replay)
  skus.before_load = check
  return batch.serve(function(call)
    local key, lock = call.idempotency, call.lock
    -- This comes first: a repeat must hear that the write was applied, even if its lease has ended since.
    local repeated = idempotency.check(key, replay, call)
    if repeated then
      return repeated
    elseif lock and not is_held(lock) then
      return { not_held = lock.name }
    end
    ledger.size = call.ledger_size
    lines.begin(call)
    local answer, text = change(call)
    if lines.is_behind and not text then
      return 'again'
    end
    if text and key then
      idempotency.save(key, text)
    end
    if text and lock then
      note_write(lock)
    end
    return answer
  end)
end
