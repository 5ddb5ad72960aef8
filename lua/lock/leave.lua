#!lua flags=allow-oom
-- Undoes what one acquire request left in a lock, but nothing that another request has since taken over.
--
-- Arguments: those of the acquire, and
--   undo  'place'; 'grant' also ends a hold that its caller never heard of; 'reentry' also takes off its count
--   is_refused  the caller is about to be told that nothing was taken, so a hold ends even if a GET
--               with its token has meanwhile reported it as `mine`
-- Answers: ok

local batch = require('runtime.batch')
local counts = require('lock.lib.counts')
local holds = require('lock.lib.holds')
local idempotency = require('runtime.idempotency')
local instances = require('lock.lib.instances')
local queue = require('lock.lib.queue')
local sequences = require('lock.lib.sequences')
local transition = require('lock.lib.transition')

-- A caller that keeps its place gets its turn back, for its next request, unless it is outdated by now.
local function undo_grant(call, lock, hold)
  call.mode, call.slots, call.members = holds.mode(hold), lock.slots, hold.members
  holds.finish(lock, hold, 'released', call.actor)
  if call.keep_place_ms and not (call.sequence and call.sequence < sequences.latest(lock)) then
    queue.leave(lock, queue.join(lock, call, true), call.keep_place_ms)
  end
end

local function leave(call, lock, hold, place)
  local own = hold or place
  if not own or own.request ~= call.request then
    instances.take_refusal(call)
  elseif place then
    queue.leave(lock, place, place.keep_ms, 'gave_up', call.actor)
  elseif hold.is_seen and not call.is_refused then
    return 'ok'
  elseif hold.added == 'grant' and call.undo ~= 'place' then
    idempotency.forget(call.idempotency)
    undo_grant(call, lock, hold)
  elseif call.undo == 'reentry' or call.is_refused then
    counts.exclude(call, hold)
    local writes = hold.added == 'exclusive' and 1 or 0
    holds.subtract(lock, hold, writes, 1 - writes, call.actor)
  end
  return 'ok'
end

return batch.serve(function(call)
  return transition(call, leave)
end)
