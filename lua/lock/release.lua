#!lua flags=allow-oom
-- Takes one count off a token's hold, or all of them. A token that only waits gives up its place.
--
-- Arguments: name, id
-- Optional:  mode, all, actor, subject, note, idempotency
--   fence        release only the hold with this fence
--   is_dry_run   only look for a refusal, before several locks are released together
-- Answers: ok = counts left, replayed = counts left, not_held, mode_needed, idempotency_mismatch

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local queue = require('lock.lib.queue')
local releasing = require('lock.lib.releasing')
local transition = require('lock.lib.transition')

local function release(call, lock, hold, place)
  local repeated = idempotency.check(call.idempotency, releasing.replay)
  if repeated then
    return repeated
  elseif not place or call.fence then
    return releasing.take_counts(call, lock, hold and hold.fence == (call.fence or hold.fence) and hold)
  elseif not call.is_dry_run then
    queue.remove(lock, place, 'superseded', call)
    idempotency.save(call.idempotency, '0')
  end
  return { ok = 0 }
end

return batch.serve(function(call)
  return transition(call, release)
end, releasing.matters_until)
