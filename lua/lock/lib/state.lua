-- Loads and saves a lock. A token has a hold on it or a place in its queue, never both.
--
-- lock:NAME  hash  '' -> the header; the id of each token -> its hold or place
-- names      zset  every lock that has a holder or a waiter
-- due        zset  name -> the earliest time at which one of its leases may end
-- awaited    zset  the same for locks with waiters, so that no backlog in `due` delays a hand-over

local batch = require('runtime.batch')
local damage = require('lock.lib.damage')
local records = require('lock.lib.records')

local read, write = batch.read, batch.write
local state = {}

-- Returns the lock, then the hold and the place of `id`, which is optional.
function state.load(name, id)
  local key = batch.prefix .. 'lock:' .. name
  local stored = read('HMGET', key, '', id or '-')
  local lock = records.read_header(stored[1])
  lock.name, lock.key, lock.stored_header, lock.stored_due = name, key, stored[1], lock.due
  if stored[2] then
    return lock, records.read(id, stored[2])
  end
  return lock
end

-- Returns the hold of `id`, or nil and its place, or nothing.
function state.find(lock, id)
  local record = read('HGET', lock.key, id)
  if record then
    return records.read(id, record)
  end
end

-- The same for an id that the header or one of the lock's sets has given, whose record must be there.
function state.get(lock, id)
  return records.read(id, read('HGET', lock.key, damage.unless(id, 'its queue')))
end

-- The key of one of the lock's sorted sets.
function state.set(lock, kind)
  return batch.prefix .. kind .. ':' .. lock.name
end

-- Empties sets before their first use. If the lock's hash was deleted by hand, they still have its old members.
function state.clear(lock, ...)
  for _, kind in ipairs({ ... }) do
    write('UNLINK', state.set(lock, kind))
  end
end

function state.clear_sets(lock)
  state.clear(lock, 'leases', 'fences', 'slots', 'queue', 'kept')
end

function state.save_hold(lock, hold)
  write('HSET', lock.key, hold.id, records.hold(hold))
end

function state.save_place(lock, place)
  write('HSET', lock.key, place.id, records.place(place))
end

-- Writes the header and the indexes. A lock with no holder and no waiter leaves nothing behind.
function state.save(lock)
  local prefix, name, old_index = batch.prefix, lock.name, lock.index
  lock.index = lock.waiters > 0 and 'awaited' or lock.holders > 0 and 'due' or nil
  if old_index and old_index ~= lock.index then
    write('ZREM', prefix .. old_index, name)
  end
  if not lock.index then
    if lock.stored_header then
      write('UNLINK', lock.key)
      write('ZREM', prefix .. 'names', name)
    end
    return
  end
  if not lock.stored_header then
    write('ZADD', prefix .. 'names', '0', name)
  end
  if lock.index ~= old_index or lock.due ~= lock.stored_due then
    write('ZADD', prefix .. lock.index, batch.digits(lock.due), name)
  end
  local header = records.header(lock)
  if header ~= lock.stored_header then
    write('HSET', lock.key, '', header)
  end
end

-- Removes a lock without reading it.
function state.erase(name)
  state.clear_sets({ name = name })
  write('UNLINK', batch.prefix .. 'lock:' .. name)
  for _, index in ipairs({ 'names', 'due', 'awaited' }) do
    write('ZREM', batch.prefix .. index, name)
  end
end

-- It is false for a key that cannot be read.
function state.is_absent(name)
  local ok, header = pcall(read, 'HGET', batch.prefix .. 'lock:' .. name, '')
  return ok and not header
end

-- Writes a new lock with one exclusive holder, as `save_hold` and `save` would, in fewer steps.
function state.create(name, hold)
  local prefix, deadline = batch.prefix, batch.digits(hold.deadline)
  local header = records.sole_holder_header(hold.id, deadline)
  write('HSET', prefix .. 'lock:' .. name, '', header, hold.id, records.hold(hold))
  write('ZADD', prefix .. 'names', '0', name)
  write('ZADD', prefix .. 'due', deadline, name)
end

return state
