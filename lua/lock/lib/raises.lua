-- A grant can raise two things that outlast its hold: the lock's sequence, and the time for which its events are kept.
--
-- Both start as claims, because the grant may yet be taken back. They are withdrawn if it is, even after its lease has
-- ended. They are settled once another request has relied on the hold. Until then the hold has `has_claims`.

local retention = require('lock.lib.retention')
local sequences = require('lock.lib.sequences')

local raises = {}

-- Call this just before the grant, so that the history has its event. Returns true if it made a claim.
function raises.claim(call)
  local has_sequence = call.sequence and sequences.claim(call)
  local has_history = call.history_ms and retention.claim(call)
  return has_sequence or has_history or nil
end

function raises.settle(name, request)
  sequences.settle(name, request)
  retention.settle(name, request)
end

function raises.withdraw(call)
  if call.sequence then
    sequences.withdraw(call)
  end
  if call.history_ms then
    retention.withdraw(call)
  end
end

return raises
