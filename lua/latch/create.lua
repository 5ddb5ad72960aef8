#!lua
-- Makes a latch, unless the same one is there and still closed.
--
-- Arguments: name, count, ttl_ms, id, idempotency
-- Answers: ok = view, replayed = view, exists, idempotency_mismatch

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local latches = require('latch.lib.latches')

return batch.serve(function(call)
  local repeated = idempotency.check(call.idempotency, latches.replay)
  if repeated then
    return repeated
  end
  local latch = latches.load('latch', call.name)
  if latch and (latch.remaining == 0 or latch.count ~= call.count) then
    return 'exists'
  elseif latch then
    return latches.succeed(call.idempotency, latch, false)
  end
  latch = {
    name = call.name, id = call.id, remaining = call.count, count = call.count, deadline = batch.now_ms + call.ttl_ms,
  }
  latches.save('latch', latch)
  latches.list(latch)
  return latches.succeed(call.idempotency, latch, true)
end)
