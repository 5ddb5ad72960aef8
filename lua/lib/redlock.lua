-- What a node does with the fences that RedLock chooses across nodes.

local batch = require('lib.batch')
local history = require('lib.history')
local state = require('lib.state')

local redlock = {}

-- It is used up, so that this node offers no two requests the same.
function redlock.offer_fence()
  return history.lift((history.next_stamp()))
end

-- Two readers can still choose one fence, from the offers of different nodes.
function redlock.is_taken(lock, fence)
  local score = batch.digits(fence)
  return lock.holders > 0 and batch.read('ZRANGEBYSCORE', state.set(lock, 'fences'), score, score, 'LIMIT', '0', '1')[1]
end

-- The party, if it is a hold that a call with this bound may end. The call can reach a slow node
-- after the next grant, so every grant from now on is above the bound.
function redlock.within(party, up_to_fence)
  if not up_to_fence then
    return party
  end
  history.lift(up_to_fence)
  return party and party.is_hold and party.fence <= up_to_fence and party or nil
end

return redlock
