-- Starting, changing and ending holds. The exclusive holder is named in the header; the others are in:
--
-- leases:NAME  zset  id -> deadline
-- fences:NAME  zset  id -> fence

local batch = require('lib.batch')
local history = require('lib.history')
local sharing = require('lib.sharing')
local state = require('lib.state')

local digits = batch.digits
local holds = {}

-- Notes an event, and gives the hold its fence if it has none.
function holds.note(kind, lock, hold, actor)
  local mode = hold.writes > 0 and 'exclusive' or 'shared'
  hold.fence = history.note(kind, lock.name, mode, hold.fence, actor, hold.owner) + 0
end

function holds.save(lock, hold)
  if hold.writes > 0 then
    lock.writer = hold.id
  else
    lock.writer = '-'
    batch.write('ZADD', state.set(lock, 'leases'), digits(hold.deadline), hold.id)
    batch.write('ZADD', state.set(lock, 'fences'), digits(hold.fence), hold.id)
  end
  lock.due = math.min(lock.due, hold.deadline)
  state.store_hold(lock, hold)
end

function holds.add(lock, hold, mode, slots)
  if mode == 'exclusive' then
    hold.writes = hold.writes + 1
    return
  end
  if hold.reads == 0 then
    sharing.start(lock, hold, slots)
  end
  hold.reads = hold.reads + 1
end

-- Until another request is told of the hold, the one that made it may still undo it.
function holds.grant(lock, ask)
  local hold = {
    is_hold = true, id = ask.id, writes = 0, reads = 0, slot = '-', fence = ask.fence,
    deadline = batch.now_ms + ask.ttl_ms, ttl = ask.ttl_ms, since = batch.now_ms,
    request = ask.request, added = 'grant', owner = ask.owner, record = '',
  }
  holds.add(lock, hold, ask.mode, ask.slots)
  holds.note('granted', lock, hold, ask.actor)
  lock.holders = lock.holders + 1
  holds.save(lock, hold)
  return hold
end

-- Call when a request is told that its token holds. It never shortens the lease.
function holds.confirm(lock, hold, request, ttl_ms)
  local deadline = math.max(hold.deadline, batch.now_ms + ttl_ms)
  local is_news = hold.request ~= request and hold.request ~= '-'
  if is_news then
    hold.request, hold.added = '-', '-'
  end
  if is_news or deadline > hold.deadline then
    hold.deadline = deadline
    holds.save(lock, hold)
  end
end

-- The one way that a hold ends; `kind` is its event's type.
function holds.finish(lock, hold, kind, actor)
  if hold.writes > 0 then
    lock.writer = '-'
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
  holds.note(kind, lock, hold, actor)
  local held_ms = math.max(0, math.min(batch.now_ms, hold.deadline) - hold.since)
  batch.notify(batch.instance, kind .. ' ' .. digits(held_ms))
  if lock.watched_until > batch.now_ms then
    batch.announce('lock', lock.name)
  end
end

-- Takes counts off a hold, and returns how many are left.
function holds.subtract(lock, hold, writes, reads, actor)
  if writes == hold.writes and reads == hold.reads then
    holds.finish(lock, hold, 'released', actor)
    return 0
  end
  if reads > 0 and reads == hold.reads then
    sharing.stop(lock, hold)
  end
  hold.writes, hold.reads, hold.request, hold.added = hold.writes - writes, hold.reads - reads, '-', '-'
  holds.save(lock, hold)
  return hold.writes + hold.reads
end

return holds
