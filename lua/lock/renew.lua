#!lua flags=allow-oom
-- Extends a lease. It never shortens one, and never revives one that has ended.
--
-- Arguments: name, id, ttl_ms (empty: what the acquire asked for; 0: only check)
-- Answers: ok, hold    not_held

local batch = require('lib.batch')
local holds = require('lib.holds')
local transition = require('lib.transition')

local function renew(lock, hold, ttl_ms)
  if not (hold and hold.is_hold) then
    return { 'not_held' }
  end
  holds.confirm(lock, hold, '-', ttl_ms or hold.ttl)
  return { 'ok', hold.record }
end

return batch.serve(function(name, id, ttl_ms)
  return transition(name, id, renew, tonumber(ttl_ms))
end)
