-- Notices a lock whose keys another program has changed. Such a lock refuses all work until an admin clears it.

local batch = require('runtime.batch')

local DAMAGED = 'DAMAGED'
local damage = {}

-- Returns its first argument, or else raises an error that says that `what` is damaged.
function damage.unless(value, what)
  return value or error(DAMAGED .. ': ' .. what .. ' is missing or cannot be read', 0)
end

-- Handles the error of a call. Damage is reported, and `on_damage` answers if it is given. Other errors are raised.
-- `src/lock/guard.rs` knows damage by the first words of the message.
function damage.handle(failure, call, on_damage)
  local why = type(failure) == 'table' and failure.err or tostring(failure)
  if not (string.find(why, DAMAGED, 1, true) or string.find(why, 'WRONGTYPE', 1, true)) then
    error(failure, 0)
  end
  batch.notify(batch.instance, 'damaged', { name = call.name, why = why })
  return on_damage and on_damage(call)
    or error('the lock is damaged, and an admin can clear it by evicting with all=true (' .. why .. ')', 0)
end

return damage
