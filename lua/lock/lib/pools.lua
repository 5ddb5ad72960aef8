-- A pool is a lock whose shared holders each have some of its named members. A turn reserves them.
--
-- pool:NAME  string  the list of members, as MessagePack
-- pools      zset    the name of every pool
--
-- Who has and who wants each member is stored with the lock: see `state.members`.

local batch = require('runtime.batch')
local codec = require('runtime.codec')
local state = require('lock.lib.state')

-- All who share a lock agree on `slots`. A pool's users ask with this number, which no other request can.
local pools = { SLOTS = 1000000 }

function pools.key(name)
  return batch.prefix .. 'pool:' .. name
end

-- The list of members, or nil if the lock is no pool.
function pools.members(lock)
  if not lock.pool then
    local record = batch.read('GET', pools.key(lock.name))
    lock.pool = record and codec.unpack(record, 'its pool') or nil
  end
  return lock.pool
end

local function contains(list, wanted)
  for _, member in ipairs(list) do
    if member == wanted then
      return true
    end
  end
  return false
end

-- Whether `list` has what `request` asks for. A request is a place or a call, with `permits` or `member`.
function pools.satisfies(list, request)
  return request.member and contains(list, request.member) or request.permits and request.permits <= #list
end

-- The members that the pool has now, as a set.
local function member_set(lock)
  if not lock.member_set then
    lock.member_set = {}
    for _, member in ipairs(pools.members(lock) or {}) do
      lock.member_set[member] = true
    end
  end
  return lock.member_set
end

-- Whether one of these members has been removed from the pool.
function pools.lacks_any(lock, members)
  for _, member in ipairs(members) do
    if not member_set(lock)[member] then
      return true
    end
  end
  return false
end

-- Chooses free members for a request at `position`, or returns nil if there are too few. It takes none that a waiter
-- ahead of it asks for, and those that a later one asks for only if it must.
function pools.choose(lock, request, position)
  local use, all, chosen, spare = state.members(lock), pools.members(lock) or {}, {}, {}
  local count = request.permits or 1
  batch.budget = batch.budget - math.floor(#all / 100)
  for _, member in ipairs(all) do
    if #chosen < count and member == (request.member or member) and not use.taken[member] then
      if not use.wanted[member] then
        chosen[#chosen + 1] = member
      elseif use.wanted[member] >= position then
        spare[#spare + 1] = member
      end
    end
  end
  for index = 1, count - #chosen do
    chosen[#chosen + 1] = spare[index]
  end
  return #chosen == count and chosen or nil
end

-- The position of the first waiter whose named member is free.
function pools.first_servable(lock)
  local use, first = state.members(lock), math.huge
  for member, position in pairs(use.wanted) do
    if position < first and not use.taken[member] and member_set(lock)[member] then
      first = position
    end
  end
  return first
end

-- Gives members to the holder or waiter `id`, or frees them if `id` is nil. Outside a pool, `members` is nil.
function pools.assign(lock, members, id)
  for _, member in ipairs(members or {}) do
    state.change_members(lock).taken[member] = id
  end
  return members
end

-- The view of a pool that has these members.
function pools.view(lock, members)
  local taken, holds, shown = state.members(lock).taken, {}, {}
  for index, member in ipairs(members) do
    local id = lock.writer or taken[member]
    if id and holds[id] == nil then
      holds[id] = state.get(lock, id) or false
    end
    local hold = id and holds[id]
    shown[index] = { name = member, held = hold and true or false, owner = hold and hold.owner or nil }
  end
  return { name = lock.name, members = shown }
end

return pools
