#!lua flags=allow-oom
-- Reads, renews, commits or cancels a reservation. It settles once, for all its lines.
--
-- Arguments: id, action (read, renew, commit or cancel), ttl_ms (to renew; else the first), idempotency
-- Answers: ok = reservation, replayed = reservation, refused = refusal, already_settled = state,
--   unknown_reservation, reservation_expired, idempotency_mismatch

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local lines = require('stock.lib.lines')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')

local STATE_AFTER = { commit = 'committed', cancel = 'cancelled', renew = 'held' }
local CHANGE_LINE = { commit = lines.commit, cancel = lines.cancel, renew = lines.save }

return batch.serve(function(call)
  local reservation, action = reservations.load(call.id), call.action
  local repeated = idempotency.check(call.idempotency, function()
    return reservation and { replayed = reservation }
  end)
  if repeated or not reservation then
    return repeated or 'unknown_reservation'
  elseif action == 'read' then
    return { ok = reservation }
  end

  local state = reservation.state
  if state == 'held' then
    -- Only a count that found too few units can leave a held line uncovered.
    for _, item in ipairs(action == 'commit' and reservation.items or {}) do
      local quantity = skus.load(item.sku).quantity
      if item.amount > quantity then
        return skus.refuse(item.sku, { insufficient = { available = quantity, requested = item.amount } })
      end
    end
    if action == 'renew' then
      reservation.deadline = math.max(reservation.deadline, batch.now_ms + (call.ttl_ms or reservation.ttl))
    end
    for _, item in ipairs(reservation.items) do
      CHANGE_LINE[action](skus.load(item.sku), reservation, item.amount)
    end
    reservation.state = STATE_AFTER[action]
    reservations.save(reservation)
  elseif state == 'expired' and action ~= 'cancel' then
    return 'reservation_expired'
  elseif state ~= 'expired' and state ~= STATE_AFTER[action] then
    return { already_settled = state }
  end
  idempotency.save(call.idempotency, '')
  return { ok = reservation }
end)
