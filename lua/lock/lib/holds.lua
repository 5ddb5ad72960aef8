-- Starts, changes and ends holds. The header names the exclusive holder, and these have the shared ones:
--
-- leases:NAME  zset  id -> deadline
-- fences:NAME  zset  id -> fence

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local freezes = require('lock.lib.freezes')
local sharing = require('lock.lib.sharing')
local state = require('lock.lib.state')
local undo = require('lock.lib.undo')

local digits = batch.digits
local holds = {}

function holds.mode(hold)
  return hold.writes > 0 and 'exclusive' or 'shared'
end

-- Here and below, `call` is the call that causes the event. What time or upkeep does has none.
function holds.record(type, lock, hold, call)
  local event = { type = type, name = lock.name, mode = holds.mode(hold), fence = hold.fence, owner = hold.owner }
  events.record(event, call)
end

function holds.save(lock, hold)
  lock.writer = hold.writes > 0 and hold.id or nil
  if not lock.writer then
    batch.write('ZADD', state.set(lock, 'leases'), digits(hold.deadline), hold.id)
    batch.write('ZADD', state.set(lock, 'fences'), digits(hold.fence), hold.id)
  end
  lock.due = math.min(lock.due, hold.deadline)
  state.save_hold(lock, hold)
end

-- Adds one count, in the mode of an acquire.
local function add_count(lock, hold, call, members)
  if call.mode == 'exclusive' then
    hold.writes = hold.writes + 1
    return
  end
  if hold.reads == 0 then
    sharing.start(lock, hold, call, members)
  end
  hold.reads = hold.reads + 1
end

-- A hold that has no count and no fence yet.
function holds.new(call)
  return {
    id = call.id, owner = call.owner, writes = 0, reads = 0, fence = 0, since = batch.now_ms,
    deadline = batch.now_ms + call.ttl_ms, ttl_ms = call.ttl_ms, request = call.request, added = 'grant',
    has_claims = undo.claim(call),
  }
end

-- Notes the event of a grant, which gives the hold its fence unless the call brings one.
function holds.record_grant(hold, call, waited_ms)
  local freeze = call.override_freeze and not call.is_copy and freezes.find(call.name) or nil
  hold.fence = events.record({
    type = 'granted', name = call.name, mode = holds.mode(hold), fence = call.fence, owner = call.owner,
    waited_ms = waited_ms, priority = call.priority, sequence = call.sequence, members = hold.members,
    override_freeze = freeze and true, freeze = freeze and freeze.reason,
  }, call)
end

function holds.grant(lock, call, members, waited_ms)
  local hold = holds.new(call)
  add_count(lock, hold, call, members)
  holds.record_grant(hold, call, waited_ms or 0)
  lock.holders, lock.granted_at = lock.holders + 1, hold.since
  holds.save(lock, hold)
  return hold
end

-- Extends the lease to `ttl_ms` from now, if that is later. Call it whenever a request is told that its token
-- holds: that caller now relies on the hold, so no other request may undo it.
function holds.confirm(lock, hold, ttl_ms, request)
  local deadline = math.max(hold.deadline, batch.now_ms + ttl_ms)
  local ends_undo = hold.request and hold.request ~= request
  if ends_undo then
    undo.close(lock, hold)
  end
  if ends_undo or deadline > hold.deadline then
    hold.deadline = deadline
    holds.save(lock, hold)
  end
end

-- The token holds already. Its lease is renewed, and a re-entry adds a count. `added` is what an undo takes back.
function holds.acquire_again(lock, hold, call, added)
  local lease_before = { deadline = hold.deadline, ttl_ms = hold.ttl_ms }
  holds.confirm(lock, hold, call.ttl_ms, call.request)
  if not hold.request then
    hold.request, hold.added, hold.lease_before = call.request, added, lease_before
  end
  if call.reenter then
    add_count(lock, hold, call)
    hold.added = call.mode
  end
  hold.ttl_ms, hold.has_claims = math.max(hold.ttl_ms, call.ttl_ms), undo.claim(call)
  holds.save(lock, hold)
end

-- The one way in which a hold ends. `type` is 'released', 'expired' or 'evicted'.
function holds.finish(lock, hold, type, call)
  -- Otherwise nothing shows that anybody heard of the grant, and its request may yet withdraw its claims.
  if type == 'released' or hold.is_seen or hold.added ~= 'grant' then
    undo.close(lock, hold)
  end
  if hold.writes > 0 then
    lock.writer = nil
  else
    batch.write('ZREM', state.set(lock, 'leases'), hold.id)
    batch.write('ZREM', state.set(lock, 'fences'), hold.id)
  end
  if hold.reads > 0 then
    sharing.stop(lock, hold)
  end
  batch.write('HDEL', lock.key, hold.id)
  lock.holders = lock.holders - 1
  if lock.holders == 0 and lock.next_slot > 0 then
    state.clear(lock, 'slots')
    lock.next_slot = 0
  end
  holds.record(type, lock, hold, call)
  local held_ms = math.max(0, math.min(batch.now_ms, hold.deadline) - hold.since)
  batch.notify(batch.instance, 'ended', { held_ms = held_ms, has_expired = type == 'expired' })
  if lock.watched_until > batch.now_ms then
    batch.announce('lock', lock.name)
  end
end

-- Takes counts off a hold, and returns how many are left.
function holds.subtract(lock, hold, writes, reads, call)
  if writes == hold.writes and reads == hold.reads then
    holds.finish(lock, hold, 'released', call)
    return 0
  end
  if reads > 0 and reads == hold.reads then
    sharing.stop(lock, hold)
  end
  hold.writes, hold.reads = hold.writes - writes, hold.reads - reads
  undo.close(lock, hold)
  holds.save(lock, hold)
  return hold.writes + hold.reads
end

return holds
