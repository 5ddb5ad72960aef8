-- The order of a lock's queue: those who have their turn, then by priority, then by arrival.
--
-- queue:NAME   zset  id -> position, for every waiter but those in `named`
-- named:NAME   zset  id -> position, for those who wait for one named member of a pool and have no turn yet
-- wanted:NAME  zset  'member\nposition' of the same, so that one read finds the first who wants a member
--
-- A position is the number of arrival, less STEP for each level of priority. Lower comes first.

local batch = require('runtime.batch')
local state = require('lock.lib.state')

local digits, write = batch.digits, batch.write
local STEP = 2 ^ 40
-- A waiter whose turn is taken back goes above every priority, and one that overrides freezes goes above that.
local HAD_TURN, OVERRIDE = 101, 400
-- A turn lowers a position by this much, which puts it below every position without one.
local TURN = 2 ^ 51
local order = {}

-- `waiter` is a place, or the call of an acquire.
function order.position(waiter, arrival, had_turn)
  return arrival - ((had_turn and HAD_TURN or waiter.priority or 0) + (waiter.override_freeze and OVERRIDE or 0)) * STEP
end

-- Returns the id and the position of the first in one of the sets, from position `lowest` on.
function order.first(lock, kind, lowest)
  lowest = digits(lowest or -TURN / 2)
  local found = batch.read('ZRANGEBYSCORE', state.set(lock, kind), lowest, '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
  return found[1], tonumber(found[2] or math.huge)
end

-- The id of the first that has its turn and does not override freezes.
function order.first_ordinary_turn(lock)
  local id, position = order.first(lock, 'queue', -TURN - OVERRIDE / 2 * STEP)
  return position < -TURN / 2 and id or nil
end

function order.has_overriding(lock)
  local first = math.min(select(2, order.first(lock, 'queue')), (select(2, order.first(lock, 'named'))))
  return math.min(first, select(2, order.first(lock, 'queue', -2 * TURN)) + TURN) < -OVERRIDE / 2 * STEP
end

-- Adds or removes an entry of `wanted`, and notes who is now first for that member.
local function change_wanted(lock, member, position, is_added)
  local set, entry = state.set(lock, 'wanted'), member .. string.format('\n%016d', position + TURN)
  if is_added then
    write('ZADD', set, '0', entry)
  else
    write('ZREM', set, entry)
  end
  local first = batch.read('ZRANGEBYLEX', set, '[' .. member .. '\n', '(' .. member .. '\n:', 'LIMIT', '0', '1')[1]
  state.change_members(lock).wanted[member] = first and string.sub(first, -16) - TURN or nil
end

local function set_of(lock, place)
  return state.set(lock, place.member and not place.has_turn and 'named' or 'queue')
end

function order.insert(lock, place, position)
  write('ZADD', set_of(lock, place), digits(place.has_turn and position - TURN or position), place.id)
  if place.member and not place.has_turn then
    change_wanted(lock, place.member, position, true)
  end
end

function order.remove(lock, place)
  if place.member and not place.has_turn then
    change_wanted(lock, place.member, batch.read('ZSCORE', set_of(lock, place), place.id) + 0, false)
  end
  write('ZREM', set_of(lock, place), place.id)
end

function order.give_turn(lock, place, position)
  if place.member then
    order.remove(lock, place)
  end
  place.has_turn = true
  order.insert(lock, place, position)
end

function order.revoke_turn(lock, place)
  local arrival = batch.read('ZSCORE', set_of(lock, place), place.id) % STEP
  order.remove(lock, place)
  place.has_turn = false
  order.insert(lock, place, order.position(place, arrival, true))
end

local function range(lock, kind, most, after)
  return batch.read('ZRANGEBYSCORE', state.set(lock, kind), after and '(' .. digits(after) or '-inf', '+inf',
    'WITHSCORES', 'LIMIT', '0', digits(most))
end

-- The ids and the positions of the first `most` waiters, or of those that follow the position `after`.
function order.list(lock, most, after)
  local ids, positions, at_queue, at_named = {}, {}, 1, 1
  local queue = range(lock, 'queue', most, after)
  local named = #queue / 2 < lock.waiters and range(lock, 'named', most, after) or {}
  for index = 1, math.min(most, (#queue + #named) / 2) do
    if tonumber(queue[at_queue + 1] or math.huge) < tonumber(named[at_named + 1] or math.huge) then
      ids[index], positions[index], at_queue = queue[at_queue], queue[at_queue + 1] + 0, at_queue + 2
    else
      ids[index], positions[index], at_named = named[at_named], named[at_named + 1] + 0, at_named + 2
    end
  end
  return ids, positions
end

-- The ids of the first waiter at each level of priority. One of them has waited longest.
function order.first_of_each_priority(lock)
  local ids = {}
  for _, kind in ipairs({ 'queue', 'named' }) do
    local id, position = order.first(lock, kind, -2 * TURN)
    while id do
      ids[#ids + 1] = id
      id, position = order.first(lock, kind, position - position % STEP + STEP)
    end
  end
  return ids
end

return order
