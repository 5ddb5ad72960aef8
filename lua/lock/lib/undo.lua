-- A hold remembers the one request that may still undo what it added, which `leave.lua` does.
--
-- request, added  that request, and what it added: the 'grant', one 'exclusive' or 'shared' count, or more 'lease'
-- lease_before    the { deadline, ttl_ms } that it found, if the token held already
-- is_seen         a read has since told the token that it holds
-- has_claims      it raised the lock's sequence, or the time for which its events are kept. Both outlast the hold, so
--                 they are withdrawn with the grant, even after its lease, until another request relies on the hold

local retention = require('lock.lib.retention')
local sequences = require('lock.lib.sequences')

local undo = {}

-- Call this just before the grant, so that the history has its event. Returns true if it made a claim.
function undo.claim(call)
  local has_sequence = call.sequence and sequences.claim(call)
  local has_history = call.history_ms and retention.claim(call)
  return has_sequence or has_history or nil
end

function undo.withdraw_claims(call)
  if call.sequence then
    sequences.withdraw(call)
  end
  if call.history_ms then
    retention.withdraw(call)
  end
end

-- From now on, no request can undo anything of this hold, and its claims are settled. The caller saves it.
function undo.close(lock, hold)
  if hold.has_claims then
    sequences.settle(lock.name, hold.request)
    retention.settle(lock.name, hold.request)
  end
  hold.request, hold.added, hold.is_seen, hold.has_claims, hold.lease_before = nil, nil, nil, nil, nil
end

return undo
