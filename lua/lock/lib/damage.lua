-- Notices a lock whose keys another program has changed. Such a lock refuses all work until an admin clears it.

local batch = require('runtime.batch')
local codec = require('runtime.codec')

local damage = {}

-- Handles the error of a call. Damage is reported, and `on_damage` answers if it is given. Other errors are raised.
function damage.handle(failure, call, on_damage)
  local why = type(failure) == 'table' and failure.err or tostring(failure)
  if not (string.find(why, codec.DAMAGED, 1, true) or string.find(why, 'WRONGTYPE', 1, true)) then
    error(failure, 0)
  end
  batch.notify(batch.instance, 'damaged', { name = call.name, why = why })
  return on_damage and on_damage(call)
    or error('the lock is damaged, and an admin can clear it by evicting with all=true (' .. why .. ')', 0)
end

return damage
