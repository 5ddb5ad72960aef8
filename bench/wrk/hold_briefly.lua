-- Acquires distinct names, and releases each a while later. Argument: what the names start with.
require('common')

-- Far more than are in flight, so that a release follows its acquire's answer.
local LAG = 1000
local acquire, release
local sent, acquired = 0, 0

function init(arguments)
  acquire = wrk.format('POST', '/locks/' .. arguments[1] .. '-%d?token=t&ttl=5s')
  release = wrk.format('DELETE', '/locks/' .. arguments[1] .. '-%d?token=t')
end

function request()
  sent = sent + 1
  -- wrk does not send the first request that it asks for.
  if sent % 2 == 0 and acquired > LAG + 1 then
    return string.format(release, acquired - LAG)
  end
  acquired = acquired + 1
  return string.format(acquire, acquired)
end
