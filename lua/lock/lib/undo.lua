-- A hold remembers the one request that may still undo what it added, which `leave.lua` does.
--
-- request, added  that request, and what it added: the 'grant', one 'exclusive' or 'shared' count, or more 'lease'
-- lease_before    the { deadline, ttl_ms } that it found, if the token held already
-- has_claims      it raised the lock's sequence or retention: see `raises.lua`
-- is_seen         a read has since told the token that it holds

local raises = require('lock.lib.raises')

local undo = {}

-- From now on, no request can undo anything of this hold. The caller saves it.
function undo.close(lock, hold)
  if hold.has_claims then
    raises.settle(lock.name, hold.request)
  end
  hold.request, hold.added, hold.is_seen, hold.has_claims, hold.lease_before = nil, nil, nil, nil, nil
end

return undo
