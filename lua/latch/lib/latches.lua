-- How a latch is stored. Every key expires by itself.
--
-- latch:NAME      string  'remaining count deadline id'; the id tells apart latches of one name
-- party:ID:PARTY  string  a party that has counted down
-- opened:NAME     string  an open latch that was deleted, for waiters that have yet to see it

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')

local latches = {}

-- `kind` is 'latch' or 'opened'.
function latches.load(kind, name)
  local record = batch.read('GET', batch.prefix .. kind .. ':' .. name)
  local remaining, count, deadline, id = string.match(record or '', '^(%d+) (%d+) (%d+) (%S+)$')
  if record and tonumber(deadline) > batch.now_ms then
    return {
      name = name, id = id, remaining = tonumber(remaining), count = tonumber(count), deadline = tonumber(deadline),
    }
  end
end

function latches.save(kind, latch)
  local record = string.format('%d %d %d %s', latch.remaining, latch.count, latch.deadline, latch.id)
  batch.write('SET', batch.prefix .. kind .. ':' .. latch.name, record, 'PXAT', batch.digits(latch.deadline))
end

function latches.view(latch)
  return latch and { id = latch.id, remaining = latch.remaining, ttl_ms = latch.deadline - batch.now_ms }
end

-- Answers with the latch's view, and keeps that for repeats. Only a create gives `is_new`.
function latches.succeed(key, latch, is_new)
  local view = latches.view(latch)
  local flag = is_new == nil and '' or is_new and '1 ' or '0 '
  idempotency.save(key, flag .. string.format('%d %d %s', view.remaining, view.ttl_ms, view.id))
  view.is_new = is_new
  return { ok = view }
end

function latches.replay(result)
  local flag, remaining, ttl_ms, id = string.match(result, '^(.-)(%d+) (%d+) (%S+)$')
  return { replayed = { id = id, remaining = tonumber(remaining), ttl_ms = tonumber(ttl_ms), is_new = flag == '1 ' } }
end

return latches
