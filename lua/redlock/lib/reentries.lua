-- The counts of a re-entered hold on one RedLock node. The other side is `src/lock/backend/redlock/counting.rs`.
--
-- A change may reach a minority only, and then be either built on or overwritten. A node's idempotency record cannot
-- tell which, so the counts carry `included`: { generation, name of the record } for their latest changes.

local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local sharing = require('lock.lib.sharing')

local reentries = {}

-- A node may have missed a re-entry or a release. So each of those first writes the whole counts, as the majority has
-- them, under a new `generation`. Returns false if this node cannot take them, or has a later generation already.
function reentries.adopt(lock, hold, whole)
  local is_late = whole.generation and (hold.generation or 0) >= whole.generation
  if hold.fence ~= whole.fence or is_late or (whole.writes > 0 and hold.writes == 0) then
    return false
  elseif whole.reads > 0 and hold.reads == 0 then
    sharing.start(lock, hold, { slots = 0 })
  elseif whole.reads == 0 and hold.reads > 0 then
    sharing.stop(lock, hold)
  end
  hold.writes, hold.reads = whole.writes, whole.reads
  hold.generation, hold.included = whole.generation, whole.included
  holds.save(lock, hold)
  return true
end

-- Notes that the counts include this call. The caller saves the hold.
function reentries.include(call, hold)
  if call.counts and hold.included and call.idempotency then
    table.insert(hold.included, { hold.generation, call.idempotency.record })
  end
end

-- Takes back `include`, for the latest change. The caller saves the hold.
function reentries.exclude(call, hold)
  if hold.included and call.idempotency then
    table.remove(hold.included)
  end
end

-- Saves counts that have gone down as later than those which they came from.
function reentries.advance(lock, hold)
  if hold.generation then
    hold.generation = hold.generation + 1
    holds.save(lock, hold)
  end
end

-- Adds the fence and generation of the counts that a call wrote to its idempotency record.
function reentries.save_record(call, result)
  if call.counts then
    idempotency.save(call.idempotency, string.format('%d %d %d', result, call.counts.fence, call.counts.generation))
  end
end

-- Returns { result, generation } if an idempotency record is of a change to this hold's counts.
-- Only the majority knows whether they still include that change.
function reentries.read_record(record, hold)
  local result, fence, generation = string.match(record, '^(%d+) (%d+) (%d+)$')
  return hold and hold.fence == tonumber(fence) and { result = result + 0, generation = generation + 0 }
end

return reentries
