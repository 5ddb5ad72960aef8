#!lua flags=allow-oom
-- Deletes a latch, if it is there.
--
-- Arguments: name, idempotency
-- Answers: ok, replayed, idempotency_mismatch

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local latches = require('latch.lib.latches')

-- The first waiter to wake may delete the latch before the others have seen it open.
local OPENED_MS = 5000

local function replay()
  return 'replayed'
end

return batch.serve(function(call)
  local repeated, latch = idempotency.check(call.idempotency, replay), latches.load('latch', call.name)
  if repeated then
    return repeated
  elseif latch then
    batch.write('UNLINK', batch.prefix .. 'latch:' .. call.name)
    latches.unlist(call.name)
    if latch.remaining == 0 then
      latch.deadline = batch.now_ms + OPENED_MS
      latches.save('opened', latch)
    end
    batch.announce('latch', latch.name)
  end
  idempotency.save(call.idempotency, '')
  return 'ok'
end)
