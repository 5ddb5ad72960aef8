-- Holds and locks as answers show them. The other side is `src/lock/view.rs`.

local batch = require('runtime.batch')
local damage = require('lock.lib.damage')
local records = require('lock.lib.records')
local state = require('lock.lib.state')

local LAST_SHOWN = '99'
local view = {}

function view.hold(hold)
  return {
    owner = hold.owner, mode = hold.writes > 0 and 'exclusive' or 'shared', count = hold.writes + hold.reads,
    slot = hold.slot, fence = hold.fence, ttl_ms = math.max(0, hold.deadline - batch.now_ms),
    asked_ttl_ms = hold.ttl_ms, acquired_at = hold.since, expires_at = hold.deadline,
  }
end

local function add(shown, lock, ids, own_id)
  damage.unless(ids[1], 'one of its sets')
  for index, record in ipairs(batch.read('HMGET', lock.key, unpack(ids))) do
    local hold, place = records.read(ids[index], record)
    local item = hold and view.hold(hold) or { owner = place.owner, mode = place.mode, since = place.since }
    item.id, item.mine = ids[index], ids[index] == own_id
    table.insert(hold and shown.holders or shown.waiters, item)
  end
end

-- Shows the first 100 holders and waiters. `own_id` is the caller's, and may be nil.
function view.lock(lock, own_id)
  local shown = {
    name = lock.name, locked = lock.holders + lock.turns > 0, mode = lock.turns > 0 and lock.turn_mode or nil,
    slots = lock.sharers > 0 and lock.slots > 0 and lock.slots or nil,
    holder_count = lock.holders, waiter_count = lock.waiters, holders = {}, waiters = {}, damaged = false,
  }
  if lock.writer then
    add(shown, lock, { lock.writer }, own_id)
    shown.mode, shown.newest_fence = 'exclusive', shown.holders[1].fence
  elseif lock.holders > 0 then
    local fences, last = state.set(lock, 'fences'), batch.digits(lock.holders - 1)
    add(shown, lock, batch.read('ZRANGE', fences, '0', LAST_SHOWN), own_id)
    shown.mode, shown.newest_fence = 'shared', batch.read('ZRANGE', fences, last, last, 'WITHSCORES')[2] + 0
  end
  if lock.waiters > 0 then
    add(shown, lock, batch.read('ZRANGE', state.set(lock, 'queue'), '0', LAST_SHOWN), own_id)
  end
  return shown
end

-- Nothing is known of a damaged lock, but that nobody can take it.
function view.damaged(name)
  return { name = name, locked = true, holder_count = 0, waiter_count = 0, holders = {}, waiters = {}, damaged = true }
end

return view
