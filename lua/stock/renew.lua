#!lua flags=allow-oom
-- Moves a held reservation's deadline, but never to an earlier one.
--
-- Arguments: id, ttl_ms (absent for the one that it was made with), prefixes
-- Answers: ok = reservation, already_settled = state, reservation_expired, unknown_reservation, forbidden

local batch = require('runtime.batch')
local checks = require('stock.lib.checks')
local lines = require('stock.lib.lines')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')

skus.before_load = checks.reservation

return batch.serve(function(call)
  local reservation, refused = reservations.find(call)
  if refused or reservation.state == 'expired' then
    return refused or 'reservation_expired'
  elseif reservation.state ~= 'held' then
    return { already_settled = reservation.state }
  end
  reservation.deadline = math.max(reservation.deadline, batch.now_ms + (call.ttl_ms or reservation.ttl))
  for _, item in ipairs(reservation.items) do
    lines.set_deadline(skus.load(item.sku), reservation, item.amount)
  end
  reservations.save(reservation)
  return { ok = reservation }
end)
