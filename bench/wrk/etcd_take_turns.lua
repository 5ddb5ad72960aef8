-- Each thread is one caller, with a lease of its own, that locks one name and unlocks it, over and over.
require('common')

local key

function request()
  if key then
    return wrk.format('POST', '/v3/lock/unlock', nil, '{"key":"' .. key .. '"}')
  end
  return wrk.format('POST', '/v3/lock/lock', nil, '{"name":"b25l","lease":' .. caller .. '}')
end

function response(_, _, body)
  key = string.match(body, '"key":"([^"]+)"')
end
