-- How a latch is stored. Every key expires by itself.
--
-- latch:NAME          string  'remaining count deadline life'; `life` tells apart latches of one name
-- party:LIFE:PARTY    string  a party that has counted
-- opened:NAME         string  an open latch that was deleted, for waiters that have yet to see it

local batch = require('lib.batch')

local latches = {}

function latches.load(name, kind)
  local record = batch.read('GET', batch.area .. (kind or 'latch') .. ':' .. name)
  local remaining, count, deadline, life = string.match(record or '', '^(%d+) (%d+) (%d+) (%S+)$')
  if record and deadline + 0 > batch.now_ms then
    return { name = name, remaining = remaining + 0, count = count + 0, deadline = deadline + 0, life = life }
  end
end

-- The view: 'remaining ttl_ms life'.
function latches.view(latch)
  return string.format('%d %d %s', latch.remaining, latch.deadline - batch.now_ms, latch.life)
end

function latches.save(latch, kind)
  local record = string.format('%d %d %d %s', latch.remaining, latch.count, latch.deadline, latch.life)
  batch.write('SET', batch.area .. (kind or 'latch') .. ':' .. latch.name, record, 'PXAT', batch.digits(latch.deadline))
end

function latches.announce(latch)
  batch.notify('all', 'latch ' .. latch.name)
end

return latches
