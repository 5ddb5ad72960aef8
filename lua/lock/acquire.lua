#!lua
-- One try at a lock. A request's first try, each later check and its last are all this step.
--
-- Arguments: name, id, request, ttl_ms, owner, actor, and these words as one, since each argument costs:
--   mode,
--   goal      hold; reenter; or turn: keep others out, but start no lease yet
--   has_had_place,
--   fence     from RedLock, which chose it while this request had its turn; else 0
--   may_stay  join the queue if the goal is not reached now
--   slots, keep_ms, max_waiters, memo
-- Answers: ok | replayed, hold    turn, next fence    held, next fence, hold    queued    busy, view
--   upgrade_refused    slots_mismatch, slots    superseded    evicted    full    mismatch    not_held    again

local batch = require('lib.batch')
local history = require('lib.history')
local state = require('lib.state')

local TERMS = '^(%a+) (%a+) (%d) (%d+) (%d) (%d+) (%d+) (%d+) (.*)$'
-- The first try at an exclusive hold, without a memo.
local PLAIN_TERMS = '^exclusive hold 0 0 %d 0 %d+ %d+ $'

return batch.serve(function(name, id, request, ttl_ms, owner, actor, terms)
  -- The usual case, in fewer steps: a lock that does not exist has nothing to end, pass or wake.
  if string.find(terms, PLAIN_TERMS) and not state.exists(name) then
    local fence = history.note('granted', name, 'exclusive', nil, actor, owner)
    return { 'ok', state.create(name, id, fence, ttl_ms, request, owner) }
  end
  local mode, goal, has_had_place, fence, may_stay, slots, keep_ms, max_waiters, memo = string.match(terms, TERMS)
  return require('lib.transition')(name, id, require('lib.entering'), {
    id = id, request = request, mode = mode, slots = slots + 0, ttl_ms = ttl_ms + 0, owner = owner, actor = actor,
    memo = memo, goal = goal, has_had_place = has_had_place == '1', may_stay = may_stay == '1',
    keep_ms = keep_ms + 0, max_waiters = max_waiters, fence = fence ~= '0' and fence + 0,
  })
end)
