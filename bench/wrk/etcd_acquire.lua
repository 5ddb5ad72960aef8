-- Locks distinct names. Eight digits are valid base64, which is how etcd takes a name.
require('common')

local number = 10000000

function request()
  number = number + 1
  return wrk.format('POST', '/v3/lock/lock', nil, '{"name":"' .. number .. '","lease":1}')
end
