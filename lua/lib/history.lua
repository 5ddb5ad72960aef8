-- A shard's events, in a ring, and the counter that stamps them. A grant's stamp is its fence.
--
-- history  hash  'head' -> 'stamp count'; count % RING -> 'stamp type mode fence\nname\nactor\nowner'

local batch = require('lib.batch')

local history = { RING = 256 }

function history.head()
  local stamp, count = string.match(batch.read('HGET', batch.area .. 'history', 'head') or '0 0', '(%d+) (%d+)')
  return stamp + 0, count + 0
end

-- Counting from the clock keeps fences rising even after the counter itself is lost.
function history.next_stamp()
  local last, count = history.head()
  return math.max(last + 1, batch.now_us), count
end

-- Gives the hold its fence if it has none. One that RedLock chose lifts the counter to it.
function history.note(kind, lock, hold, actor)
  local stamp, count = history.next_stamp()
  hold.fence = hold.fence or stamp
  stamp = math.max(stamp, hold.fence)
  local mode = hold.writes > 0 and 'exclusive' or 'shared'
  local event = string.format('%d %s %s %d\n', stamp, kind, mode, hold.fence)
    .. lock.name .. '\n' .. actor .. '\n' .. hold.owner
  batch.write('HSET', batch.area .. 'history', 'head', string.format('%d %d', stamp, count + 1),
    batch.digits(count % history.RING), event)
end

return history
