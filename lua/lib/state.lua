-- How a lock is stored. A token is one party to it: a holder or a waiter, never both.
--
-- lock:NAME  hash  '' -> the header; each party's id -> its hold or place
-- names      zset  every lock that has a party
-- due        zset  name -> the earliest time that something of it may run out
-- awaited    zset  the same for locks with waiters, so no backlog in `due` delays a hand-over

local batch = require('lib.batch')
local records = require('lib.records')

local read, write = batch.read, batch.write
local state = {}

function state.party(lock, id)
  local record = read('HGET', lock.key, id)
  return record and records.read_party(id, record) or nil
end

-- The lock, and the party with this id if there is one.
function state.load(name, id)
  local key = batch.area .. 'lock:' .. name
  local stored = read('HMGET', key, '', id)
  return records.read_header(name, key, stored[1]), stored[2] and records.read_party(id, stored[2]) or nil
end

-- One of the lock's sorted sets.
function state.set(lock, kind)
  return batch.area .. kind .. ':' .. lock.name
end

-- Call before the first use of sets. Had the lock's hash been deleted or evicted, what they still
-- held would be taken for present holders, waiters and free slots.
function state.clear(lock, ...)
  for _, kind in ipairs({ ... }) do
    write('UNLINK', state.set(lock, kind))
  end
end

function state.store_hold(lock, hold)
  hold.record = records.hold(hold)
  write('HSET', lock.key, hold.id, hold.record)
end

function state.store_place(lock, place)
  write('HSET', lock.key, place.id, records.place(place))
end

-- Writes the header and the indexes. A lock without a party leaves nothing behind.
function state.save(lock)
  local area, name = batch.area, lock.name
  local index = lock.waiters > 0 and 'awaited' or lock.holders > 0 and 'due' or nil
  if lock.index and lock.index ~= index then
    write('ZREM', area .. lock.index, name)
  end
  if not index then
    if lock.header then
      write('UNLINK', lock.key)
      write('ZREM', area .. 'names', name)
    end
    return
  end
  if not lock.header then
    write('ZADD', area .. 'names', '0', name)
  end
  if index ~= lock.index or lock.due ~= lock.filed_due then
    write('ZADD', area .. index, batch.digits(lock.due), name)
  end
  local header = records.header(lock, index)
  if header ~= lock.header then
    write('HSET', lock.key, '', header)
  end
end

function state.exists(name)
  return read('HGET', batch.area .. 'lock:' .. name, '')
end

-- What `store_hold` and `save` write for a new lock and its exclusive holder. Returns the hold's record.
function state.create(name, id, fence, ttl, request, owner)
  local area, deadline = batch.area, batch.digits(batch.now_ms + ttl)
  local header, hold = records.sole_holder(id, fence, deadline, ttl, batch.now, request, owner)
  write('HSET', area .. 'lock:' .. name, '', header, id, hold)
  write('ZADD', area .. 'names', '0', name)
  write('ZADD', area .. 'due', deadline, name)
  return hold
end

return state
