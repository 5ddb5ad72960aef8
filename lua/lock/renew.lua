#!lua flags=allow-oom
-- Extends a lease. It never shortens one, and never revives one that has ended.
--
-- Arguments: name, id, ttl_ms (nil for what the acquire asked; 0 only checks the hold), fence (optional)
-- Answers: ok = hold, not_held

local batch = require('runtime.batch')
local holds = require('lock.lib.holds')
local transition = require('lock.lib.transition')
local view = require('lock.lib.view')

local function renew(call, lock, hold)
  if not hold or (call.fence and call.fence ~= hold.fence) then
    return 'not_held'
  end
  holds.confirm(lock, hold, call.ttl_ms or hold.ttl_ms)
  return { ok = view.hold(hold) }
end

local function matters_until(_, hold)
  return hold.expires_at
end

return batch.serve(function(call)
  return transition(call, renew)
end, matters_until)
