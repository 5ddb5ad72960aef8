-- Counts a lock's shared holders, and gives out their slot numbers or a pool's members.
--
-- slots:NAME  zset  the numbers below `next_slot` that are free again

local batch = require('runtime.batch')
local pools = require('lock.lib.pools')
local state = require('lock.lib.state')

local sharing = {}

local function take_slot(lock)
  local free = state.set(lock, 'slots')
  local slot = lock.next_slot > 0 and batch.read('ZRANGE', free, '0', '0')[1]
  if slot then
    batch.write('ZREM', free, slot)
    return slot + 0
  end
  lock.next_slot = lock.next_slot + 1
  return lock.next_slot - 1
end

function sharing.start(lock, hold, call, members)
  if lock.holders == 0 or hold.writes > 0 then
    lock.next_slot = 0
    state.clear(lock, 'leases', 'fences', 'slots')
  end
  lock.sharers, lock.slots = lock.sharers + 1, call.slots
  if call.slots == pools.SLOTS then
    -- No members were chosen for a writer that enters as a reader too. It has the whole pool to choose from.
    hold.members = pools.assign(lock, members or pools.choose(lock, call, -math.huge), hold.id)
  elseif call.slots > 0 then
    hold.slot = take_slot(lock)
  end
end

function sharing.stop(lock, hold)
  lock.sharers = lock.sharers - 1
  pools.assign(lock, hold.members, nil)
  hold.members = nil
  if hold.slot then
    local slot = batch.digits(hold.slot)
    batch.write('ZADD', state.set(lock, 'slots'), slot, slot)
    hold.slot = nil
  end
end

return sharing
