-- A hold remembers the one request that may still undo what it added, which `leave.lua` does.
--
-- request, added  that request, and what it added: see `records.lua`
-- lease_before    the { deadline, ttl_ms } that it found, if the token held already
-- has_claims      it raised the lock's sequence or retention: see `raises.lua`
-- is_seen         a read has since told the token that it holds

local undo = {}

-- Makes the claims of an acquire that is about to be granted. Returns true if there are any.
function undo.claim(call)
  return (call.sequence or call.history_ms) and require('lock.lib.raises').claim(call) or nil
end

-- From now on, no request can undo anything of this hold. The caller saves it.
function undo.close(lock, hold)
  if hold.has_claims then
    require('lock.lib.raises').settle(lock.name, hold.request)
  end
  hold.request, hold.added, hold.is_seen, hold.has_claims, hold.lease_before = nil, nil, nil, nil, nil
end

return undo
