-- Saves a lock's header, and files the lock in `names.lua` and in these indexes of its shard:
--
-- due      zset  name -> the earliest time at which one of its leases may end
-- awaited  zset  the same for locks with waiters, so that no backlog in `due` delays a hand-over
-- queues   zset  name -> the number of its waiters, negated so that the longest queue comes first

local batch = require('runtime.batch')
local codec = require('runtime.codec')
local names = require('lock.lib.names')
local records = require('lock.lib.records')
local state = require('lock.lib.state')

local write = batch.write
local indexes = {}

-- The counts are kept by hand. A lock that breaks one of these rules counts as damaged, and so grants nothing.
local function assert_invariants(lock)
  local inside = lock.holders + lock.turns
  codec.expect(lock.holders >= 0 and lock.turns >= 0 and lock.turns <= lock.waiters, 'the count of its turns')
  codec.expect(lock.sharers >= 0 and lock.sharers <= lock.holders + lock.waiters, 'the count of its readers')
  if lock.writer or lock.turns > 0 and lock.turn_mode == 'exclusive' then
    codec.expect(inside == 1, 'its one exclusive holder')
  elseif lock.sharers > 0 and lock.slots > 0 then
    codec.expect(inside <= lock.slots, 'the count of its slots')
  end
end

local function list_name(lock)
  local since = lock.holders == 1 and lock.waiters == 0 and (lock.granted_at or lock.listed_since) or nil
  if lock.stored_header and since ~= lock.listed_since then
    names.remove(lock.name, lock.listed_since)
  end
  if not lock.stored_header or since ~= lock.listed_since then
    names.add(lock.name, since)
  end
  lock.listed_since = since
end

-- Writes the header and the indexes. A lock with no holder and no waiter leaves nothing behind.
function indexes.save(lock)
  assert_invariants(lock)
  local prefix, name, old_index = batch.prefix, lock.name, lock.index
  lock.index = lock.waiters > 0 and 'awaited' or lock.holders > 0 and 'due' or nil
  if old_index and old_index ~= lock.index then
    write('ZREM', prefix .. old_index, name)
  end
  if lock.waiters ~= lock.stored_waiters and lock.waiters > 0 then
    write('ZADD', prefix .. 'queues', batch.digits(-lock.waiters), name)
  elseif lock.waiters ~= lock.stored_waiters then
    write('ZREM', prefix .. 'queues', name)
  end
  if not lock.index then
    if lock.stored_header then
      write('UNLINK', lock.key)
      names.remove(name, lock.listed_since)
    end
    return
  end
  list_name(lock)
  if lock.index ~= old_index or lock.due ~= lock.stored_due then
    write('ZADD', prefix .. lock.index, batch.digits(lock.due), name)
  end
  if lock.has_changed_members then
    write('HSET', lock.key, 'members', cmsgpack.pack(lock.members))
  end
  local header = records.header.encode(lock)
  if header ~= lock.stored_header then
    write('HSET', lock.key, '', header)
  end
end

-- Removes a lock without reading it.
function indexes.erase(name)
  state.clear_sets({ name = name })
  write('UNLINK', batch.prefix .. 'lock:' .. name)
  for _, entry in ipairs(names.find(name)) do
    write('ZREM', batch.prefix .. 'names', entry)
  end
  for _, index in ipairs({ 'due', 'awaited', 'queues' }) do
    write('ZREM', batch.prefix .. index, name)
  end
end

-- It is false for a key that cannot be read.
function indexes.is_absent(name)
  local ok, header = pcall(batch.read, 'HGET', batch.prefix .. 'lock:' .. name, '')
  return ok and not header
end

-- Writes a new lock with one exclusive holder, as `state.save_hold` and `save` would, in fewer steps.
function indexes.create(name, hold)
  local prefix, header, record = batch.prefix, records.encode_new_lock(hold)
  write('HSET', prefix .. 'lock:' .. name, '', header, hold.id, record)
  names.add(name, hold.since)
  write('ZADD', prefix .. 'due', batch.digits(hold.deadline), name)
end

return indexes
