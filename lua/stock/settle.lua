#!lua flags=allow-oom
-- Reads, renews, commits or cancels a reservation. It settles once, for all its lines.
--
-- Arguments: id, action (read, renew, commit or cancel), ttl_ms (renew; empty for the first), memo
-- Answers: ok | replayed, id, reservation    unknown_reservation    expired    settled, state
--   insufficient, sku, quantity, amount    mismatch

local batch = require('lib.batch')
local lines = require('lib.lines')
local replay = require('lib.replay')
local reservations = require('lib.reservations')

local OUTCOME = { commit = 'committed', cancel = 'cancelled', renew = 'held' }

-- Only a stock count that found too little can leave a held line uncovered.
local function shortfall(reservation)
  for _, item in ipairs(reservation.items) do
    if item.amount > item.sku.quantity then
      return { 'insufficient', item.name, item.sku.quantity, item.amount }
    end
  end
end

local function change(reservation, action, ttl_ms)
  if action == 'renew' then
    reservation.deadline = math.max(reservation.deadline, batch.now_ms + (ttl_ms or reservation.ttl))
  end
  local change_line = action == 'renew' and lines.file or lines[action]
  for _, item in ipairs(reservation.items) do
    change_line(item.sku, reservation, item.amount)
  end
  reservation.state = OUTCOME[action]
  reservations.save(reservation)
end

return batch.serve(function(id, action, ttl_ms, memo)
  local earlier, reservation = replay.find(memo), reservations.load(id)
  if earlier and earlier[1] == 'mismatch' then
    return earlier
  elseif not reservation then
    return { 'unknown_reservation' }
  elseif earlier or action == 'read' then
    return reservations.answer(earlier and 'replayed' or 'ok', reservation)
  end

  local state = reservation.state
  if state == 'held' then
    local refusal = action == 'commit' and shortfall(reservation)
    if refusal then
      return refusal
    end
    change(reservation, action, tonumber(ttl_ms))
  elseif state == 'expired' and action ~= 'cancel' then
    return { 'expired' }
  elseif state ~= 'expired' and state ~= OUTCOME[action] then
    return { 'settled', state }
  end
  replay.record(memo, '')
  return reservations.answer('ok', reservation)
end)
