#!lua flags=allow-oom
-- Reads a pool's view.
--
-- Arguments: name
-- Answers: ok = pool, unknown_pool

local batch = require('runtime.batch')
local pools = require('lock.lib.pools')
local transition = require('lock.lib.transition')

local function read(_, lock)
  local members = pools.members(lock)
  return not members and 'unknown_pool' or lock.has_backlog and 'again' or { ok = pools.view(lock, members) }
end

return batch.serve(function(call)
  return transition(call, read)
end)
