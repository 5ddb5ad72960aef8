-- One node's part in RedLock, where Rust chooses each fence from the offers of a majority of the nodes.

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local state = require('lock.lib.state')

local redlock = {}

-- The offer is used up, so that this node offers no two requests the same fence.
function redlock.offer_fence()
  return events.raise_fence(events.next_fence())
end

-- Two readers can still choose the same fence, from the offers of different nodes.
function redlock.is_fence_taken(lock, fence)
  local score = batch.digits(fence)
  return lock.holders > 0 and batch.read('ZRANGEBYSCORE', state.set(lock, 'fences'), score, score, 'LIMIT', '0', '1')[1]
end

-- A release or eviction can reach a slow node after the next grant. So it ends no hold above `up_to_fence`, and
-- every grant from now on is above that. Returns the hold and the place that the call may end.
function redlock.limit(up_to_fence, hold, place)
  if not up_to_fence then
    return hold, place
  end
  events.raise_fence(up_to_fence)
  return hold and hold.fence <= up_to_fence and hold or nil
end

return redlock
