#!lua flags=allow-oom
-- Releases on one node.
--
-- Arguments and answers: those of `lua/lock/release.lua`, and the arguments
--   up_to_fence  see `lib/fences.lua`
--   counts       the whole counts of the hold, as the majority has them; with is_repeat, after this release

local batch = require('runtime.batch')
local fences = require('redlock.lib.fences')
local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local reentries = require('redlock.lib.reentries')
local releasing = require('lock.lib.releasing')
local transition = require('lock.lib.transition')

-- Returns an answer if nothing is left to do on this node.
local function adopt_counts(call, lock, hold, recorded)
  if hold.fence > call.counts.fence then
    -- The counts are those of an earlier hold, which another node has left over.
    return nil
  elseif call.is_dry_run then
    hold.writes, hold.reads = call.counts.writes, call.counts.reads
  elseif not reentries.adopt(lock, hold, call.counts) then
    return 'not_held'
  elseif call.is_repeat then
    local left = recorded and recorded.result or hold.writes + hold.reads
    reentries.include(call, hold)
    holds.save(lock, hold)
    reentries.save_record(call, left)
    return { replayed = left }
  end
end

local function release(call, lock, hold)
  fences.end_up_to(call)
  hold = hold and hold.fence <= call.up_to_fence and hold.fence == (call.fence or hold.fence) and hold
  local recorded
  local answer = idempotency.check(call.idempotency, function(record)
    recorded = call.counts and reentries.read_record(record, hold)
    return not recorded and releasing.replay(record)
  end)
  if not answer and hold and call.counts then
    answer = adopt_counts(call, lock, hold, recorded)
  end
  if answer then
    return answer
  end
  answer = releasing.take_counts(call, lock, hold)
  if type(answer) == 'table' and not call.is_dry_run then
    reentries.save_record(call, answer.ok)
    if answer.ok > 0 then
      reentries.include(call, hold)
      reentries.advance(lock, hold)
    end
  end
  return answer
end

return batch.serve(function(call)
  return transition(call, release)
end, releasing.matters_until)
