-- Latches, and the idempotency records of their changes.

local batch = require('runtime.batch')

local latches = {}

local function read(text)
  local remaining, count, deadline, id = string.match(text, '^(%d+) (%d+) (%d+) (%x+)$')
  return id and cmsgpack.pack({ remaining + 0, count + 0, deadline + 0, id }), deadline
end

-- Format 1 had no list of latches.
function latches.latch(name, text)
  local record, deadline = read(text)
  if record then
    batch.write('ZADD', batch.prefix .. 'latch-names', '0', name)
    batch.write('ZADD', batch.prefix .. 'latch-due', deadline, name)
  end
  return record
end

function latches.opened(_, text)
  return (read(text))
end

-- Format 1 recorded only the time that was left. No other record ends in two numbers and an id, but for that of a cart.
function latches.replay(_, text)
  local ttl_ms, id = string.match(text, ' %d+ (%d+) (%x+)$')
  return id and #id == 32 and batch.shard ~= 'stock' and text .. '@' .. batch.digits(batch.now_ms + ttl_ms)
end

return latches
