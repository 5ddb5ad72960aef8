-- A request that overrides freezes takes the turns of ordinary waiters. This says whether that would let it in.

local order = require('lock.lib.order')
local pools = require('lock.lib.pools')
local state = require('lock.lib.state')

local function members_without_holder(lock)
  local taken, is_holder, free = state.members(lock).taken, {}, {}
  for _, member in ipairs(pools.members(lock)) do
    local id = taken[member]
    if id and is_holder[id] == nil then
      is_holder[id] = state.get(lock, id) ~= nil
    end
    free[#free + 1] = not (id and is_holder[id]) and member or nil
  end
  return free
end

-- It is true if the holders leave room for the call, and no other waiter overrides freezes.
return function(lock, call)
  if lock.turns == 0 or lock.writer or order.has_overriding(lock) then
    return false
  elseif call.mode == 'exclusive' then
    return lock.holders == 0
  elseif call.permits or call.member then
    return pools.satisfies(members_without_holder(lock), call)
  end
  return call.slots == 0 or lock.holders < call.slots
end
