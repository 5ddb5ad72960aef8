-- The steps of `release.lua`, which lists their arguments and answers.

local batch = require('runtime.batch')
local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')

local releasing = {}

function releasing.replay(record)
  return record == 'not_held' and record or { replayed = tonumber(string.match(record, '^%d+')) }
end

-- Takes the counts that the call names off `hold`, which may be nil.
function releasing.take_counts(call, lock, hold)
  local most = call.all and math.huge or 1
  local writes = hold and call.mode ~= 'shared' and math.min(hold.writes, most) or 0
  local reads = hold and call.mode ~= 'exclusive' and math.min(hold.reads, most) or 0
  if writes + reads == 0 then
    -- The refusal is recorded too, or a late copy of this request would release the token's next hold.
    idempotency.save(not call.is_dry_run and call.idempotency, 'not_held')
    return 'not_held'
  elseif writes + reads > most then
    return 'mode_needed'
  elseif call.is_dry_run then
    return { ok = 0 }
  end
  local left = holds.subtract(lock, hold, writes, reads, call)
  idempotency.save(call.idempotency, batch.digits(left))
  return { ok = left }
end

-- A lost release only keeps the lock taken until its lease ends, so it is no reason to halt.
function releasing.matters_until()
  return batch.now_ms
end

return releasing
