-- Reads a lock, and writes its holds and places. A token has a hold or a place, never both.
--
-- lock:NAME  hash  '' -> the header; the id of each token -> its hold or place; 'members' -> see `state.members`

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
    local record = read('HGET', lock.key, 'members')
    lock.members = record and records.unpack(record, 'its members') or { taken = {}, wanted = {} }
  end
  return lock.members
end

function state.change_members(lock)
  lock.has_changed_members = true
  return state.members(lock)
end

function state.save_hold(lock, hold)
  write('HSET', lock.key, hold.id, records.hold(hold))
end

function state.save_place(lock, place)
  write('HSET', lock.key, place.id, records.place(place))
end

return state
