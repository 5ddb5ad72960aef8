-- The fences of one node. Rust chooses each from the offers of a majority of the nodes.
--
-- ended:ID:NAME  string  the `up_to_fence` of the token's latest release or eviction. With an empty ID, of any token's

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local state = require('lock.lib.state')

-- Longer than a grant, or a copy of a hold, can be on its way to a node.
local ENDED_KEPT_MS = 20000
local fences = {}

local function ended_key(name, id)
  return batch.prefix .. 'ended:' .. (id or '') .. ':' .. name
end

local function ended_up_to(name, id)
  return tonumber(batch.read('GET', ended_key(name, id)) or 0)
end

-- The offer is used up, so that this node offers no two requests the same fence.
function fences.offer()
  return events.raise_fence(events.next_fence())
end

-- Two readers can still choose the same fence, from the offers of different nodes. And a hold that arrives after
-- its own release must not start: with another node's leftover it would make a majority again.
function fences.is_taken(lock, call)
  if call.fence <= math.max(ended_up_to(lock.name, call.id), ended_up_to(lock.name)) then
    return true
  end
  local score = batch.digits(call.fence)
  return lock.holders > 0 and batch.read('ZRANGEBYSCORE', state.set(lock, 'fences'), score, score, 'LIMIT', '0', '1')[1]
end

-- A release or eviction can reach a slow node after the next grant. So it ends no hold above its `up_to_fence`, and
-- every grant from now on is above that.
function fences.end_up_to(call)
  events.raise_fence(call.up_to_fence)
  if call.up_to_fence > ended_up_to(call.name, call.id) then
    local expires_ms = batch.digits(batch.now_ms + ENDED_KEPT_MS)
    batch.write('SET', ended_key(call.name, call.id), batch.digits(call.up_to_fence), 'PXAT', expires_ms)
  end
end

return fences
