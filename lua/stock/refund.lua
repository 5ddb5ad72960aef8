#!lua
-- Takes back units of a committed reservation, and never more than it sold.
--
-- refund:STAMP:REFUND  string  the digest of the refund, for as long as its reservation is kept
--
-- Arguments: id, refund (the caller's id for it), items (absent for all that is left), is_restocked,
--   digest (of those two), prefixes, and those of a write
-- Answers: ok = reservation, replayed = reservation, refused = refusals, not_committed = state, all_refunded,
--   refund_mismatch, unknown_reservation, forbidden
--   The reservation of `ok` has `deleted_skus`, whose units had nowhere to go back to.

local allowance = require('stock.lib.allowance')
local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local checks = require('stock.lib.checks')
local ledger = require('stock.lib.ledger')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

local function refusal(item, sold, is_restocked)
  local sku, left = skus.load(item.sku), sold and sold.amount - sold.refunded or 0
  return item.amount > left and { over_refund = { refundable = left, requested = item.amount } }
    or is_restocked and sku and sku.quantity + item.amount > skus.MAX_QUANTITY and 'too_many'
end

local function refund(call)
  local reservation, refused = reservations.find(call)
  if refused or reservation.state ~= 'committed' then
    return refused or { not_committed = reservation.state }
  end
  local key = batch.prefix .. 'refund:' .. batch.digits(reservation.stamp) .. ':' .. call.refund
  local earlier = batch.read('GET', key)
  if earlier then
    return earlier == call.digest and { replayed = reservation } or 'refund_mismatch'
  end

  local sold, left = {}, {}
  for _, item in ipairs(reservation.items) do
    sold[item.sku] = item
    left[#left + 1] = item.amount > item.refunded and { sku = item.sku, amount = item.amount - item.refunded } or nil
  end
  local items = call.items or left
  refused = answers.refuse_each(items, function(item) return refusal(item, sold[item.sku], call.is_restocked) end)
  if refused or not items[1] then
    return refused or 'all_refunded'
  end

  local deleted_skus = {}
  for _, item in ipairs(items) do
    local sku = skus.load(item.sku)
    sold[item.sku].refunded = sold[item.sku].refunded + item.amount
    if sku then
      allowance.give_back(sku, reservation.buyer, sold[item.sku], item.amount)
      ledger.move(sku, 'refund', call.is_restocked and item.amount or 0, 0, call, reservation)
    else
      -- A SKU that the shop has deleted must not come back on sale.
      ledger.move(skus.blank(item.sku), 'refund', 0, 0, call, reservation)
      deleted_skus[#deleted_skus + 1] = call.is_restocked and item.sku or nil
    end
  end
  reservations.save(reservation)
  reservation.deleted_skus = deleted_skus
  batch.write('SET', key, call.digest, 'PXAT', batch.digits(reservation.kept_until))
  return { ok = reservation }, ''
end

return write(checks.reservation, refund, reservations.replay)
