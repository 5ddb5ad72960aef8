#!lua flags=allow-oom
-- Forgets the highest sequence that a lock has granted.
--
-- Arguments: name, actor, subject, idempotency
-- Answers: ok, replayed, idempotency_mismatch

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local idempotency = require('runtime.idempotency')
local sequences = require('lock.lib.sequences')

return batch.serve(function(call)
  local repeated = idempotency.check(call.idempotency, function() return 'replayed' end)
  if repeated then
    return repeated
  end
  local sequence = sequences.granted(call.name)
  if sequence then
    events.record({ type = 'sequence_forgotten', name = call.name, sequence = sequence }, call)
  end
  sequences.forget_granted(call.name)
  idempotency.save(call.idempotency, '')
  return 'ok'
end)
