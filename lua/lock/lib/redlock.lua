-- One node's part in RedLock, where Rust chooses each fence from the offers of a majority of the nodes.
--
-- ended:ID:NAME  string  the `up_to_fence` of the token's latest release or eviction. With an empty ID, of any token's

local batch = require('runtime.batch')
local counts = require('lock.lib.counts')
local events = require('lock.lib.events')
local holds = require('lock.lib.holds')
local state = require('lock.lib.state')

-- Longer than a grant, or a copy of a hold, can be on its way to a node.
local ENDED_KEPT_MS = 20000
local redlock = {}

local function ended_key(name, id)
  return batch.prefix .. 'ended:' .. (id or '') .. ':' .. name
end

local function ended_up_to(name, id)
  return tonumber(batch.read('GET', ended_key(name, id)) or 0)
end

-- The offer is used up, so that this node offers no two requests the same fence.
function redlock.offer_fence()
  return events.raise_fence(events.next_fence())
end

-- Two readers can still choose the same fence, from the offers of different nodes. And a hold that arrives after
-- its own release must not start: with another node's leftover it would make a majority again.
function redlock.is_fence_taken(lock, call)
  if call.fence <= math.max(ended_up_to(lock.name, call.id), ended_up_to(lock.name)) then
    return true
  end
  local score = batch.digits(call.fence)
  return lock.holders > 0 and batch.read('ZRANGEBYSCORE', state.set(lock, 'fences'), score, score, 'LIMIT', '0', '1')[1]
end

-- A release or eviction can reach a slow node after the next grant. So it ends no hold above `up_to_fence`, and
-- every grant from now on is above that. Returns the hold and the place that the call may end.
function redlock.limit(call, hold, place)
  local up_to_fence = call.up_to_fence
  if not up_to_fence then
    return hold, place
  end
  events.raise_fence(up_to_fence)
  if up_to_fence > ended_up_to(call.name, call.id) then
    local expires_ms = batch.digits(batch.now_ms + ENDED_KEPT_MS)
    batch.write('SET', ended_key(call.name, call.id), batch.digits(up_to_fence), 'PXAT', expires_ms)
  end
  return hold and hold.fence <= up_to_fence and hold or nil
end

-- This node may still have an earlier hold of the same token, whose release it missed.
function redlock.is_leftover(call, hold)
  return call.fence and call.fence > hold.fence
end

-- The new grant takes the place of such a hold.
function redlock.replace_leftover(call, lock, hold)
  if redlock.is_leftover(call, hold) then
    hold.fence = call.fence
    local writes = call.mode == 'exclusive' and 1 or 0
    counts.adopt(lock, hold, { fence = hold.fence, writes = writes, reads = 1 - writes })
    holds.record('granted', lock, hold, call.actor)
  end
end

return redlock
