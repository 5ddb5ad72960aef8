-- Finds a key that another program has given the wrong type, before a change writes anything.
-- Otherwise Redis would keep the first half of that change, such as a sale without its movement.
--
-- Each key is checked once in a run. A string needs no check, since SET replaces a key of any type.

local batch = require('runtime.batch')

local checks = {}
local is_sound = {}
-- Only Redis has `redis.pcall`, and only there can a key have the wrong type.
local try = redis.pcall

batch.at_start(function() is_sound = {} end)

local function check(command, name)
  if try and not is_sound[name] then
    local reply = try(command, batch.prefix .. name, '')
    if type(reply) == 'table' and reply.err then
      error('cannot use the key ' .. batch.prefix .. name .. ': ' .. reply.err, 0)
    end
    is_sound[name] = true
  end
end

-- The keys that a movement of this SKU is written to.
function checks.movement(name)
  check('ZSCORE', 'ledger')
  check('ZSCORE', 'ledger:' .. name)
end

-- Those, and the keys that creating or deleting the SKU writes to.
function checks.sku(name)
  checks.movement(name)
  check('ZSCORE', 'skus')
end

-- Those of a movement, and the keys that a reservation with this SKU writes to.
function checks.reservation(name)
  checks.movement(name)
  check('ZSCORE', 'lines:' .. name)
  check('ZSCORE', 'held:' .. name)
  check('HGET', 'buyers:' .. name)
  check('ZSCORE', 'held')
  check('ZSCORE', 'deadlines')
end

return checks
