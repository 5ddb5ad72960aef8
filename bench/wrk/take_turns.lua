-- Each thread is one caller that acquires one lock and releases it, over and over.
require('common')

local acquire, release, holds

function init()
  local token = { ['Lock-Token'] = 'caller-' .. caller }
  acquire, release = wrk.format('POST', '/locks/one?wait=1m', token), wrk.format('DELETE', '/locks/one', token)
end

function request()
  return holds and release or acquire
end

function response()
  holds = not holds
end
