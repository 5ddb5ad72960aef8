#!lua flags=allow-oom
-- Removes one holder or waiter, or every holder. Many readers take several calls.
--
-- Arguments: name, id ('all' for every holder), actor, memo,
--   evicted, up_to_fence  from the `more` before; at first 0, and empty or RedLock's bound
-- Answers: ok | replayed, evicted    more, evicted, up_to_fence    mismatch

local batch = require('lib.batch')
local history = require('lib.history')
local holds = require('lib.holds')
local parking = require('lib.parking')
local queue = require('lib.queue')
local redlock = require('lib.redlock')
local replay = require('lib.replay')
local state = require('lib.state')
local transition = require('lib.transition')

local function oldest_hold(lock)
  local id = lock.writer ~= '-' and lock.writer or batch.read('ZRANGE', state.set(lock, 'fences'), '0', '0')[1]
  return id and state.party(lock, id)
end

local function evict(lock, party, is_all, actor, memo, evicted, up_to_fence)
  party = redlock.within(party, up_to_fence)
  local earlier = replay.find(memo)
  if earlier or lock.is_behind then
    return earlier or { 'again' }
  end
  if party and party.is_hold then
    holds.finish(lock, party, 'evicted', actor)
  elseif party then
    queue.remove(lock, party, parking.EVICTED)
  end
  evicted = evicted + (party and 1 or 0)
  -- Those who are granted the lock meanwhile were not meant.
  up_to_fence = up_to_fence or history.head()
  local hold = is_all and oldest_hold(lock)
  while hold and hold.fence <= up_to_fence do
    if batch.budget <= 0 then
      return { 'more', evicted, up_to_fence }
    end
    holds.finish(lock, hold, 'evicted', actor)
    batch.budget, evicted, hold = batch.budget - 4, evicted + 1, oldest_hold(lock)
  end
  return replay.record(memo, batch.digits(evicted))
end

return batch.serve(function(name, id, actor, memo, evicted, up_to_fence)
  return transition(name, id, evict, id == 'all', actor, memo, evicted + 0, tonumber(up_to_fence))
end)
