#!lua flags=allow-oom
-- Takes one off a latch, once for each party.
--
-- Arguments: name, party (optional), idempotency
-- Answers: ok = view, replayed = view, unknown_latch, idempotency_mismatch

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local latches = require('latch.lib.latches')

return batch.serve(function(call)
  local repeated, latch = idempotency.check(call.idempotency, latches.replay), latches.load('latch', call.name)
  if repeated or not latch then
    return repeated or 'unknown_latch'
  end
  local party_key = call.party and batch.prefix .. 'party:' .. latch.id .. ':' .. call.party
  if latch.remaining > 0 and not (party_key and batch.read('GET', party_key)) then
    if party_key then
      batch.write('SET', party_key, '1', 'PXAT', batch.digits(latch.deadline))
    end
    latch.remaining = latch.remaining - 1
    latches.save('latch', latch)
    if latch.remaining == 0 then
      batch.announce('latch', latch.name)
    end
  end
  return latches.succeed(call.idempotency, latch)
end)
