-- Holds and locks as answers show them. The other side is `src/api/`.

local batch = require('runtime.batch')
local codec = require('runtime.codec')
local freezes = require('lock.lib.freezes')
local order = require('lock.lib.order')
local pools = require('lock.lib.pools')
local records = require('lock.lib.records')
local sequences = require('lock.lib.sequences')
local state = require('lock.lib.state')

local SHOWN = 100
local view = {}

function view.hold(hold)
  return {
    owner = hold.owner, mode = hold.writes > 0 and 'exclusive' or 'shared', count = hold.writes + hold.reads,
    slot = hold.slot, fence = hold.fence, ttl_ms = math.max(0, hold.deadline - batch.now_ms),
    asked_ttl_ms = hold.ttl_ms, acquired_at = hold.since, expires_at = hold.deadline, members = hold.members,
    counts = hold.generation and {
      fence = hold.fence, writes = hold.writes, reads = hold.reads, generation = hold.generation,
      included = hold.included,
    },
  }
end

local function view_place(place)
  return {
    owner = place.owner, mode = place.mode, since = place.since, priority = place.priority or 0,
    sequence = place.sequence, permits = place.permits, member = place.member,
  }
end

local function add(shown, lock, ids, own_id)
  codec.expect(ids[1], 'one of its sets')
  for index, record in ipairs(batch.read('HMGET', lock.key, unpack(ids))) do
    local hold, place = records.read(ids[index], record)
    local item = hold and view.hold(hold) or view_place(place)
    item.id, item.mine = ids[index], ids[index] == own_id
    table.insert(hold and shown.holders or shown.waiters, item)
  end
end

-- Shows the first 100 holders and waiters. `own_id` is the caller's, and may be nil.
function view.lock(lock, own_id)
  local shown = {
    name = lock.name, locked = lock.holders + lock.turns > 0, mode = lock.turns > 0 and lock.turn_mode or nil,
    slots = lock.sharers > 0 and lock.slots > 0 and lock.slots ~= pools.SLOTS and lock.slots or nil,
    holder_count = lock.holders, waiter_count = lock.waiters, holders = {}, waiters = {}, damaged = false,
    sequence = sequences.granted(lock.name), freeze = freezes.find(lock.name),
  }
  if lock.writer then
    add(shown, lock, { lock.writer }, own_id)
    shown.mode, shown.newest_fence = 'exclusive', shown.holders[1].fence
  elseif lock.holders > 0 then
    local fences, last = state.set(lock, 'fences'), batch.digits(lock.holders - 1)
    add(shown, lock, batch.read('ZRANGE', fences, '0', batch.digits(SHOWN - 1)), own_id)
    shown.mode, shown.newest_fence = 'shared', batch.read('ZRANGE', fences, last, last, 'WITHSCORES')[2] + 0
  end
  if lock.waiters > 0 then
    add(shown, lock, order.list(lock, SHOWN), own_id)
  end
  return shown
end

function view.waiters(lock, ids, own_id)
  local shown = { waiters = {} }
  if ids[1] then
    add(shown, lock, ids, own_id)
  end
  return shown.waiters
end

-- Nothing is known of a damaged lock, but that nobody can take it.
function view.damaged(name)
  return { name = name, locked = true, holder_count = 0, waiter_count = 0, holders = {}, waiters = {}, damaged = true }
end

return view
