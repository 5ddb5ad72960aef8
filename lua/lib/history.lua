-- A shard's events, in a ring, and the counter that stamps them. A grant's stamp is its fence.
--
-- history  hash  'head' -> 'stamp count'; count % RING -> 'stamp type mode fence\nname\nactor\nowner'

local batch = require('lib.batch')

local digits = batch.digits
local RING = 1024
local history = { RING = RING }
-- By area: each head is read once in a run.
local stamps, counts = {}, {}

function history.head()
  local area = batch.area
  if not stamps[area] then
    local stamp, count = string.match(batch.read('HGET', area .. 'history', 'head') or '0 0', '^(%d+) (%d+)$')
    stamps[area], counts[area] = stamp + 0, count + 0
  end
  return stamps[area], counts[area]
end

-- Counting from the clock keeps fences rising even after the counter itself is lost.
function history.next_stamp()
  local last, count = history.head()
  return last < batch.now_us and batch.now_us or last + 1, count
end

-- Makes every later stamp greater than this one.
function history.lift(stamp)
  local last, count = history.head()
  if stamp > last then
    stamps[batch.area] = stamp
    batch.write('HSET', batch.area .. 'history', 'head', string.format('%d %d', stamp, count))
  end
  return stamp
end

-- Returns the event's fence as text. Without `fence` that is its stamp; one that RedLock chose lifts the counter.
function history.note(kind, name, mode, fence, actor, owner)
  local area, stamp, count = batch.area, history.next_stamp()
  stamp = fence and fence > stamp and fence or stamp
  stamps[area], counts[area] = stamp, count + 1
  stamp = digits(stamp)
  fence = fence and digits(fence) or stamp
  batch.write('HSET', area .. 'history', 'head', stamp .. ' ' .. digits(count + 1), digits(count % RING),
    stamp .. ' ' .. kind .. ' ' .. mode .. ' ' .. fence .. '\n' .. name .. '\n' .. actor .. '\n' .. owner)
  return fence
end

return history
