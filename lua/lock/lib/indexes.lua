-- Saves a lock's header, and files the lock in its shard's indexes.
--
-- names    zset  every lock that has a holder or a waiter
-- due      zset  name -> the earliest time at which one of its leases may end
-- awaited  zset  the same for locks with waiters, so that no backlog in `due` delays a hand-over

local batch = require('runtime.batch')
local records = require('lock.lib.records')
local state = require('lock.lib.state')

local read, write = batch.read, batch.write
local indexes = {}

-- Writes the header and the indexes. A lock with no holder and no waiter leaves nothing behind.
function indexes.save(lock)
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
  if lock.has_changed_members then
    write('HSET', lock.key, 'members', cmsgpack.pack(lock.members))
  end
  local header = records.header(lock)
  if header ~= lock.stored_header then
    write('HSET', lock.key, '', header)
  end
end

-- Removes a lock without reading it.
function indexes.erase(name)
  state.clear_sets({ name = name })
  write('UNLINK', batch.prefix .. 'lock:' .. name)
  for _, index in ipairs({ 'names', 'due', 'awaited' }) do
    write('ZREM', batch.prefix .. index, name)
  end
end

-- It is false for a key that cannot be read.
function indexes.is_absent(name)
  local ok, header = pcall(read, 'HGET', batch.prefix .. 'lock:' .. name, '')
  return ok and not header
end

-- Writes a new lock with one exclusive holder, as `state.save_hold` and `save` would, in fewer steps.
function indexes.create(name, hold)
  local prefix, deadline = batch.prefix, batch.digits(hold.deadline)
  local header = records.sole_holder_header(hold.id, deadline)
  write('HSET', prefix .. 'lock:' .. name, '', header, hold.id, records.hold(hold))
  write('ZADD', prefix .. 'names', '0', name)
  write('ZADD', prefix .. 'due', deadline, name)
end

return indexes
