#!lua flags=allow-oom
-- Takes back what one request left in a lock, and nothing that another has since taken over.
--
-- Arguments: name, id, request, actor, memo, keep_ms,
--   undo  place; grant: also a grant that its caller never heard of; reentry: also a re-entry
-- Answers: ok

local batch = require('lib.batch')
local holds = require('lib.holds')
local parking = require('lib.parking')
local queue = require('lib.queue')
local replay = require('lib.replay')
local transition = require('lib.transition')

local function undo_grant(lock, hold, ask)
  local turn = { id = hold.id, mode = hold.writes > 0 and 'exclusive' or 'shared', slots = lock.slots }
  holds.finish(lock, hold, 'released', ask.actor)
  if ask.keep_ms > 0 then
    turn.owner = hold.owner
    queue.step_out(lock, queue.join(lock, turn, true), ask.keep_ms)
  end
end

local function leave(lock, party, ask)
  if not party or party.request ~= ask.request then
    parking.take_fate(lock, ask)
  elseif not party.is_hold then
    queue.step_out(lock, party, party.keep_ms)
  elseif party.added == 'grant' and ask.undo ~= 'place' then
    replay.forget(ask.memo)
    undo_grant(lock, party, ask)
  elseif ask.undo == 'reentry' then
    replay.forget(ask.memo)
    local writes = party.added == 'exclusive' and 1 or 0
    holds.subtract(lock, party, writes, 1 - writes, ask.actor)
  end
  return { 'ok' }
end

return batch.serve(function(name, id, request, actor, memo, keep_ms, undo)
  local ask = { id = id, request = request, actor = actor, memo = memo, keep_ms = keep_ms + 0, undo = undo }
  return transition(name, id, leave, ask)
end)
