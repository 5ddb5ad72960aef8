#!lua flags=allow-oom
-- Takes one count off a token's hold, or all of them; or gives up its place in the queue.
--
-- Arguments: name, id, mode (or empty), is_all, actor, memo,
--   is_rehearsal  only look for a refusal, before several locks are released together
--   up_to_fence   from RedLock; else empty
-- Answers: ok | replayed, counts left    not_held    mode_needed    mismatch    would_release

local batch = require('lib.batch')
local holds = require('lib.holds')
local parking = require('lib.parking')
local queue = require('lib.queue')
local redlock = require('lib.redlock')
local replay = require('lib.replay')
local transition = require('lib.transition')

local function release(lock, party, mode, is_all, actor, memo, is_rehearsal, up_to_fence)
  party = redlock.within(party, up_to_fence)
  local earlier = replay.find(memo)
  if earlier or not party then
    return earlier or { 'not_held' }
  end
  local writes, reads = 0, 0
  if party.is_hold then
    local most = is_all and math.huge or 1
    writes = mode == 'shared' and 0 or math.min(party.writes, most)
    reads = mode == 'exclusive' and 0 or math.min(party.reads, most)
    if writes + reads == 0 then
      return { 'not_held' }
    elseif writes + reads > most then
      return { 'mode_needed' }
    end
  end
  if is_rehearsal then
    return { 'would_release' }
  elseif not party.is_hold then
    queue.remove(lock, party, parking.SUPERSEDED)
    return replay.record(memo, '0')
  end
  return replay.record(memo, batch.digits(holds.subtract(lock, party, writes, reads, actor)))
end

return batch.serve(function(name, id, mode, is_all, actor, memo, is_rehearsal, up_to_fence)
  return transition(name, id, release, mode, is_all == '1', actor, memo, is_rehearsal == '1', tonumber(up_to_fence))
end)
