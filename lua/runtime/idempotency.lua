-- Idempotency records, which give a repeated request the answer of its first copy.
--
-- replay:RECORD  string  'fingerprint result', until the window ends
--
-- `key` is a call's argument `idempotency`: { record, fingerprint, window_ms }, or nil for a request
-- without an Idempotency-Key. The fingerprint is a digest of the request's fields.

local batch = require('runtime.batch')

local idempotency = {}

local function record_key(key)
  return batch.prefix .. 'replay:' .. key.record
end

function idempotency.has(key)
  return key and batch.read('MGET', record_key(key))[1]
end

-- Returns the answer to a repeated request, or nil if this is the first copy.
-- `replay` turns the text that `save` stored, and any further arguments, into that answer.
function idempotency.check(key, replay, ...)
  local record = key and batch.read('GET', record_key(key))
  if not record then
    return nil
  end
  local fingerprint, result = string.match(record, '^(%S+) (.*)$')
  if fingerprint ~= key.fingerprint then
    return 'idempotency_mismatch'
  end
  return replay(result, ...)
end

function idempotency.save(key, result)
  if key then
    local expires_ms = batch.digits(batch.now_ms + key.window_ms)
    batch.write('SET', record_key(key), key.fingerprint .. ' ' .. result, 'PXAT', expires_ms)
  end
end

function idempotency.forget(key)
  if key then
    batch.write('UNLINK', record_key(key))
  end
end

return idempotency
