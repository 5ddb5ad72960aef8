#!lua flags=allow-oom
-- After a pool has changed, removes the waiters that it can no longer serve. A long queue takes several calls.
--
-- Arguments: name, set ('queue' or 'named'), after (the answer before, if any)
-- Answers: ok = the position to go on after; ok alone once the set is done

local batch = require('runtime.batch')
local pools = require('lock.lib.pools')
local queue = require('lock.lib.queue')
local state = require('lock.lib.state')
local transition = require('lock.lib.transition')
local turns = require('lock.lib.turns')

local PER_CALL = 50

local function prune(call, lock)
  local lowest = call.after and '(' .. batch.digits(call.after) or '-inf'
  local found = lock.waiters > 0 and batch.read('ZRANGEBYSCORE', state.set(lock, call.set), lowest, '+inf',
    'WITHSCORES', 'LIMIT', '0', batch.digits(PER_CALL)) or {}
  for index = 1, #found, 2 do
    local _, place = state.get(lock, found[index])
    if (place.permits or place.member) and not pools.satisfies(pools.members(lock), place) then
      queue.remove(lock, place, 'no_such_member')
    elseif place.members and pools.lacks_any(lock, place.members) then
      turns.take_back(lock, place)
    end
  end
  return #found == 2 * PER_CALL and { ok = found[#found] + 0 } or 'ok'
end

return batch.serve(function(call)
  return transition(call, prune)
end)
