#!lua flags=allow-oom
-- Takes one count off a token's hold, or all of them. A token that only waits gives up its place.
--
-- Arguments: name, id
-- Optional:  mode, all, actor, idempotency
--   fence        release only the hold with this fence
--   is_dry_run   only look for a refusal, before several locks are released together
--   up_to_fence  RedLock's limit
--   counts       the whole counts of the hold, as RedLock's majority has them; with is_repeat, after this release
-- Answers: ok = counts left, replayed = counts left, not_held, mode_needed, idempotency_mismatch

local batch = require('runtime.batch')
local counts = require('lock.lib.counts')
local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local queue = require('lock.lib.queue')
local redlock = require('lock.lib.redlock')
local transition = require('lock.lib.transition')

local function replay(result)
  return result == 'not_held' and result or { replayed = result + 0 }
end

-- Returns an answer if nothing is left to do on this RedLock node.
local function adopt_counts(call, lock, hold, recorded)
  if hold.fence > call.counts.fence then
    -- The counts are those of an earlier hold, which another node has left over.
    return nil
  elseif call.is_dry_run then
    hold.writes, hold.reads = call.counts.writes, call.counts.reads
  elseif not counts.adopt(lock, hold, call.counts) then
    return 'not_held'
  elseif call.is_repeat then
    local left = recorded and recorded.result or hold.writes + hold.reads
    counts.include(call, hold)
    holds.save(lock, hold)
    counts.save_record(call, left)
    return { replayed = left }
  end
end

local function release(call, lock, hold, place)
  hold, place = redlock.limit(call, hold, place)
  if call.fence then
    hold, place = hold and hold.fence == call.fence and hold or nil, nil
  end
  local answer, recorded = counts.check_record(call.idempotency, call.counts and hold, replay)
  answer = answer or hold and call.counts and adopt_counts(call, lock, hold, recorded)
  if answer then
    return answer
  end
  local most = call.all and math.huge or 1
  local writes = hold and call.mode ~= 'shared' and math.min(hold.writes, most) or 0
  local reads = hold and call.mode ~= 'exclusive' and math.min(hold.reads, most) or 0
  if writes + reads == 0 and not place then
    -- The refusal is recorded too, or a late copy of this request would release the token's next hold.
    idempotency.save(not call.is_dry_run and call.idempotency, 'not_held')
    return 'not_held'
  elseif writes + reads > most then
    return 'mode_needed'
  elseif call.is_dry_run then
    return { ok = 0 }
  elseif place then
    queue.remove(lock, place, 'superseded', call.actor)
  else
    counts.include(call, hold)
  end
  local left = hold and holds.subtract(lock, hold, writes, reads, call.actor) or 0
  counts.save_record(call, left)
  return { ok = left }
end

-- A lost release only keeps the lock taken until its lease ends, so it is no reason to halt.
local function matters_until()
  return batch.now_ms
end

return batch.serve(function(call)
  return transition(call, release)
end, matters_until)
