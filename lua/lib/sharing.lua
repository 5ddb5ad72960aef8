-- The count of a lock's readers, and their slot numbers.
--
-- slots:NAME  zset  slot numbers below `next_slot` that are free again

local batch = require('lib.batch')
local state = require('lib.state')

local sharing = {}

local function take_slot(lock)
  local free = state.set(lock, 'slots')
  local slot = lock.next_slot > 0 and batch.read('ZRANGE', free, '0', '0')[1]
  if slot then
    batch.write('ZREM', free, slot)
    return slot
  end
  lock.next_slot = lock.next_slot + 1
  return batch.digits(lock.next_slot - 1)
end

function sharing.start(lock, hold, slots)
  if lock.holders == 0 or hold.writes > 0 then
    lock.next_slot = 0
    state.clear(lock, 'leases', 'fences', 'slots')
  end
  lock.sharers, lock.slots = lock.sharers + 1, slots
  hold.slot = slots > 0 and take_slot(lock) or '-'
end

function sharing.stop(lock, hold)
  lock.sharers = lock.sharers - 1
  if hold.slot ~= '-' then
    batch.write('ZADD', state.set(lock, 'slots'), hold.slot, hold.slot)
    hold.slot = '-'
  end
end

return sharing
