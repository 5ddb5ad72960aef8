-- Each thread is one caller, with a lease of its own, that locks one name and unlocks it, over and over.
-- With the argument `own`, each caller has a name to itself.
require('common')

local name, key

function init(arguments)
  name = arguments[1] == 'own' and 10000000 + caller or 'b25l'
end

function request()
  if key then
    return wrk.format('POST', '/v3/lock/unlock', nil, '{"key":"' .. key .. '"}')
  end
  return wrk.format('POST', '/v3/lock/lock', nil, '{"name":"' .. name .. '","lease":' .. caller .. '}')
end

function response(_, _, body)
  key = string.match(body, '"key":"([^"]+)"')
end
