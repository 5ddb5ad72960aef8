-- Records of requests that came with an idempotency key.
--
-- A memo is 'record fingerprint window_ms', or empty for a request without a key.
-- replay:RECORD  string  'fingerprint answer', until the window ends

local batch = require('lib.batch')

local replay = {}

local function parse(memo)
  local record, fingerprint, window_ms = string.match(memo, '^(%S+) (%S+) (%d+)$')
  return batch.area .. 'replay:' .. record, fingerprint, window_ms
end

-- For a copy of an earlier request: { 'replayed', answer }, or { 'mismatch' } if its fields differ.
function replay.find(memo)
  if memo == '' then
    return nil
  end
  local key, fingerprint = parse(memo)
  local found = batch.read('GET', key)
  if not found then
    return nil
  end
  local recorded, answer = string.match(found, '^(%S+) (.*)$')
  return recorded == fingerprint and { 'replayed', answer } or { 'mismatch' }
end

-- Records a success, and returns it as { 'ok', answer }.
function replay.record(memo, answer)
  if memo ~= '' then
    local key, fingerprint, window_ms = parse(memo)
    local expires_ms = batch.digits(batch.now_ms + window_ms)
    batch.write('SET', key, fingerprint .. ' ' .. answer, 'PXAT', expires_ms)
  end
  return { 'ok', answer }
end

function replay.forget(memo)
  if memo ~= '' then
    batch.write('UNLINK', (parse(memo)))
  end
end

return replay
