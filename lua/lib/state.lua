-- How a lock is stored. A token is one party to it: a holder or a waiter, never both.
--
-- lock:NAME  hash  '' -> the header; each party's id -> its hold or place
-- names      zset  every lock that has a party
-- due        zset  name -> the earliest time that something of it may run out
-- awaited    zset  the same for locks with waiters, so no backlog in `due` delays a hand-over

local batch = require('lib.batch')

local format, match = string.format, string.match
local HEADER = '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (%S+)$'
local HOLD = '^hold (%d+) (%d+) (%S+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (.*)$'
local PLACE = '^place (%S+) (%d) (%d+) (%d+) (%d+) (%S+) (%S+) (.*)$'

local state = { NEVER = 2 ^ 52 }

local function parse(id, record)
  local writes, reads, slot, fence, deadline, ttl, since, request, added, owner = match(record, HOLD)
  if writes then
    return {
      is_hold = true, id = id, writes = writes + 0, reads = reads + 0, slot = slot,
      fence = fence + 0, deadline = deadline + 0, ttl = ttl + 0, since = since + 0,
      request = request, added = added, owner = owner, record = record,
    }
  end
  local mode, turn, arrived, keep_ms, kept_until, instance, parked, label = match(record, PLACE)
  return {
    id = id, mode = mode, has_turn = turn == '1', since = arrived + 0, keep_ms = keep_ms + 0,
    kept_until = kept_until + 0, instance = instance, request = parked, owner = label,
  }
end

function state.party(lock, id)
  local record = batch.read('HGET', lock.key, id)
  return record and parse(id, record) or nil
end

-- The lock, and the party with this id if there is one.
function state.load(name, id)
  local key = batch.area .. 'lock:' .. name
  local stored = batch.read('HMGET', key, '', id)
  local holders, waiters, turns, sharers, slots, next_slot, ticket, watched_until = 0, 0, 0, 0, 0, 0, 0, 0
  local due, index, writer, turn_mode = state.NEVER, nil, '-', '-'
  if stored[1] then
    holders, waiters, turns, sharers, slots, next_slot, ticket, watched_until, due, index, writer, turn_mode =
      match(stored[1], HEADER)
  end
  return {
    name = name, key = key, header = stored[1], index = index, filed_due = due + 0, due = due + 0,
    holders = holders + 0, waiters = waiters + 0, ticket = ticket + 0, watched_until = watched_until + 0,
    -- The id of the exclusive holder, or '-'.
    writer = writer,
    -- The first `turns` waiters may enter, in `turn_mode`, and room is kept for them.
    turns = turns + 0, turn_mode = turn_mode,
    -- Shared holders and waiters, who all agree on `slots` (0 for no limit).
    sharers = sharers + 0, slots = slots + 0, next_slot = next_slot + 0,
  }, stored[2] and parse(id, stored[2]) or nil
end

-- One of the lock's sorted sets.
function state.set(lock, kind)
  return batch.area .. kind .. ':' .. lock.name
end

-- Call before the first use of sets. Had the lock's hash been deleted or evicted, what they still
-- held would be taken for present holders, waiters and free slots.
function state.clear(lock, ...)
  for _, kind in ipairs({ ... }) do
    batch.write('UNLINK', state.set(lock, kind))
  end
end

function state.store_hold(lock, hold)
  hold.record = format('hold %d %d %s %d %d %d %d %s %s ', hold.writes, hold.reads, hold.slot, hold.fence,
    hold.deadline, hold.ttl, hold.since, hold.request, hold.added) .. hold.owner
  batch.write('HSET', lock.key, hold.id, hold.record)
end

function state.store_place(lock, place)
  batch.write('HSET', lock.key, place.id, format('place %s %d %d %d %d %s %s ', place.mode,
    place.has_turn and 1 or 0, place.since, place.keep_ms, place.kept_until, place.instance, place.request)
    .. place.owner)
end

-- Writes the header and the indexes. A lock without a party leaves nothing behind.
function state.save(lock)
  local area, name = batch.area, lock.name
  local index = lock.waiters > 0 and 'awaited' or lock.holders > 0 and 'due' or nil
  if lock.index and lock.index ~= index then
    batch.write('ZREM', area .. lock.index, name)
  end
  if not index then
    if lock.header then
      batch.write('UNLINK', lock.key)
      batch.write('ZREM', area .. 'names', name)
    end
    return
  end
  if not lock.header then
    batch.write('ZADD', area .. 'names', '0', name)
  end
  if index ~= lock.index or lock.due ~= lock.filed_due then
    batch.write('ZADD', area .. index, batch.digits(lock.due), name)
  end
  local header = format('%d %d %d %d %d %d %d %d %d %s %s %s', lock.holders, lock.waiters, lock.turns,
    lock.sharers, lock.slots, lock.next_slot, lock.ticket, lock.watched_until, lock.due, index, lock.writer,
    lock.turn_mode)
  if header ~= lock.header then
    batch.write('HSET', lock.key, '', header)
  end
end

return state
