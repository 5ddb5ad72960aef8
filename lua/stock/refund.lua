#!lua
-- Takes back units of a committed reservation, and never more than it sold.
--
-- refund:STAMP:REFUND  string  the digest of the refund's items, for as long as its reservation is kept
--
-- Arguments: id, refund (the caller's id for it), items (absent for all that is left), digest (of the items),
--   prefixes, and those of a write
-- Answers: ok = reservation, replayed = reservation, refused = refusals, not_committed = state, all_refunded,
--   refund_mismatch, unknown_reservation, forbidden

local allowance = require('stock.lib.allowance')
local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local checks = require('stock.lib.checks')
local ledger = require('stock.lib.ledger')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

local function refusal(item, sold)
  local sku, left = skus.load(item.sku), sold and sold.amount - sold.refunded or 0
  return item.amount > left and { over_refund = { refundable = left, requested = item.amount } }
    or not sku and 'unknown_sku'
    or sku.quantity + item.amount > skus.MAX_QUANTITY and 'too_many'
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
  refused = answers.refuse_each(items, function(item) return refusal(item, sold[item.sku]) end)
  if refused or not items[1] then
    return refused or 'all_refunded'
  end

  for _, item in ipairs(items) do
    local sku = skus.load(item.sku)
    sold[item.sku].refunded = sold[item.sku].refunded + item.amount
    allowance.give_back(sku, reservation.buyer, sold[item.sku], item.amount)
    ledger.move(sku, 'refund', item.amount, 0, call, reservation)
  end
  reservations.save(reservation)
  batch.write('SET', key, call.digest, 'PXAT', batch.digits(reservation.kept_until))
  return { ok = reservation }, ''
end

return write(checks.reservation, refund, reservations.replay)
