#!lua flags=allow-oom
-- Puts a reservation's units back on sale.
--
-- Arguments: id, prefixes, and those of a write
-- Answers: ok = reservation, replayed = reservation, already_settled = state, unknown_reservation, forbidden

local batch = require('runtime.batch')
local checks = require('stock.lib.checks')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

local function cancel(call)
  local reservation, refused = reservations.find(call)
  if refused or reservation.state == 'committed' then
    return refused or { already_settled = reservation.state }
  elseif reservation.state == 'cancelled' or reservation.state == 'expired' and not reservation.is_cart then
    -- A repeat gets no idempotency record. This runs on a full Redis, which repeats must not grow.
    return { ok = reservation }
  elseif reservation.state == 'expired' and not reservations.expire(reservation) then
    return 'again'
  end
  -- An expired cart is cancelled too, so that no late commit can sell it.
  local held = reservations.held_units(reservation)
  for _, item in ipairs(reservation.items) do
    if held[item.sku] then
      local sku = skus.load(item.sku)
      lines.remove(sku, reservation, item.amount)
      ledger.move(sku, 'cancel', 0, -item.amount, call, reservation)
    end
  end
  reservation.state, reservation.kept_until = 'cancelled', batch.now_ms + reservations.KEPT_MS
  reservations.save(reservation)
  return { ok = reservation }, ''
end

return write(checks.reservation, cancel, reservations.replay)
