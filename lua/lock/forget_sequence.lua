#!lua flags=allow-oom
-- Forgets the highest sequence that a lock has granted.
--
-- Arguments: name, idempotency
-- Answers: ok, replayed, idempotency_mismatch

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local sequences = require('lock.lib.sequences')

return batch.serve(function(call)
  local repeated = idempotency.check(call.idempotency, function() return 'replayed' end)
  if repeated then
    return repeated
  end
  sequences.forget_granted(call.name)
  idempotency.save(call.idempotency, '')
  return 'ok'
end)
