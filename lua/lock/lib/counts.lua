-- The counts of a re-entered hold on one RedLock node. The other side is `src/lock/backend/redlock/counting.rs`.
--
-- A change may reach a minority only, and then be either built on or overwritten. A node's idempotency record cannot
-- tell which, so the counts carry `records`: { revision, name of the record } for the latest changes that they include.

local batch = require('runtime.batch')
local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local sharing = require('lock.lib.sharing')

local counts = {}

-- A node may have missed a re-entry or a release. So each of those first writes the whole counts, as the majority has
-- them, under a new `revision`. Returns false if this node cannot take them, or has a later revision already.
function counts.adopt(lock, hold, whole)
  local is_late = whole.revision and (hold.revision or 0) >= whole.revision
  if hold.fence ~= whole.fence or is_late or (whole.writes > 0 and hold.writes == 0) then
    return false
  elseif whole.reads > 0 and hold.reads == 0 then
    sharing.start(lock, hold, { slots = 0 })
  elseif whole.reads == 0 and hold.reads > 0 then
    sharing.stop(lock, hold)
  end
  hold.writes, hold.reads, hold.revision, hold.records = whole.writes, whole.reads, whole.revision, whole.records
  holds.save(lock, hold)
  return true
end

-- Notes that the counts include this call. The caller saves the hold.
function counts.include(call, hold)
  if call.counts and hold.records and call.idempotency then
    table.insert(hold.records, { hold.revision, call.idempotency.record })
  end
end

-- Takes back `include` and the idempotency record, for the latest change.
function counts.exclude(call, hold)
  if hold.records and call.idempotency then
    table.remove(hold.records)
  end
  idempotency.forget(call.idempotency)
end

-- Saves the number that a call answered, and under RedLock the fence and revision of the counts that it wrote.
function counts.save_record(call, result)
  local written = call.counts and string.format(' %d %d', call.counts.fence, call.counts.revision) or ''
  idempotency.save(call.idempotency, batch.digits(result) .. written)
end

-- Like `idempotency.check`. But if the record is of a change to this hold's counts, only the majority knows whether
-- they still include it. Then this returns nil and { result, revision }.
function counts.check_record(key, hold, replay)
  return idempotency.check(key, function(text)
    local result, fence, revision = string.match(text, '^(%S+) ?(%d*) ?(%d*)$')
    if hold and hold.fence == tonumber(fence) then
      return nil, { result = result + 0, revision = revision + 0 }
    end
    return replay(result)
  end)
end

return counts
