-- Reads a lock, and writes its holds and places. A token has a hold or a place, never both.
--
-- lock:NAME  hash  '' -> the header; the id of each token -> its hold or place; 'members' -> see `state.members`

local batch = require('runtime.batch')
local codec = require('runtime.codec')
local records = require('lock.lib.records')

local write = batch.write
local state = {}

-- Returns the lock, then the hold and the place of `id`, which is optional.
function state.load(name, id)
  local key = batch.prefix .. 'lock:' .. name
  local stored = batch.read('HMGET', key, '', id or '-')
  local lock = stored[1] and records.header.decode(stored[1]) or records.free_lock()
  codec.expect(lock.due, 'its header')
  lock.name, lock.key, lock.stored_header, lock.stored_due = name, key, stored[1], lock.due
  lock.stored_waiters = lock.waiters
  if stored[2] then
    return lock, records.read(id, stored[2])
  end
  return lock
end

-- Returns the hold of `id`, or nil and its place, or nothing.
function state.find(lock, id)
  local record = batch.read('HGET', lock.key, id)
  if record then
    return records.read(id, record)
  end
end

-- The same for an id that the header or one of the lock's sets has given, whose record must be there.
function state.get(lock, id)
  return records.read(id, batch.read('HGET', lock.key, codec.expect(id, 'its queue')))
end

-- The key of one of the lock's sorted sets.
function state.set(lock, kind)
  return batch.prefix .. kind .. ':' .. lock.name
end

-- Empties sets before their first use. If the lock's hash was deleted by hand, they still have its old members.
function state.clear(lock, ...)
  local keys = { ... }
  for index, kind in ipairs(keys) do
    keys[index] = state.set(lock, kind)
  end
  write('UNLINK', unpack(keys))
end

function state.clear_sets(lock)
  state.clear(lock, 'leases', 'fences', 'slots', 'queue', 'kept', 'named', 'wanted', 'sequences')
end

-- A pool's { taken, wanted }: for each member, the id that has it, and the position of the first that waits for it.
function state.members(lock)
  if not lock.members then
    local record = batch.read('HGET', lock.key, 'members')
    lock.members = record and codec.unpack(record, 'its members') or { taken = {}, wanted = {} }
  end
  return lock.members
end

function state.change_members(lock)
  lock.has_changed_members = true
  return state.members(lock)
end

function state.save_hold(lock, hold)
  write('HSET', lock.key, hold.id, records.hold.encode(hold))
end

function state.save_place(lock, place)
  write('HSET', lock.key, place.id, records.place.encode(place))
end

return state
