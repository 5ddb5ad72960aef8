#!lua
-- Holds a basket, or sells it at once: every line or none.
--
-- Arguments: id, items ({ sku, amount }, one for each SKU), ttl_ms, buyer, is_commit, idempotency
-- Answers: ok = reservation, replayed = reservation, refused = refusal, reservation_expired, idempotency_mismatch

local allowance = require('stock.lib.allowance')
local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local lines = require('stock.lib.lines')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')

local function replay(id)
  local reservation = reservations.load(id)
  return reservation and reservation.state ~= 'expired' and { replayed = reservation } or 'reservation_expired'
end

return batch.serve(function(call)
  local repeated, refusal = idempotency.check(call.idempotency, replay), nil
  if repeated then
    return repeated
  end
  for _, item in ipairs(call.items) do
    if not lines.expire(item.sku) then
      return 'again'
    elseif not skus.load(item.sku) then
      return skus.refuse(item.sku, 'unknown_sku')
    end
    local reason = allowance.refusal(skus.load(item.sku), item.amount, call.buyer)
    refusal = refusal or reason and skus.refuse(item.sku, reason)
  end
  if refusal then
    return refusal
  end

  local reservation = {
    id = call.id, state = call.is_commit and 'committed' or 'held', deadline = batch.now_ms + call.ttl_ms,
    ttl = call.ttl_ms, stamp = skus.next_version(), buyer = call.buyer, items = call.items,
  }
  for _, item in ipairs(call.items) do
    local sku = skus.load(item.sku)
    if call.is_commit then
      allowance.count(sku, call.buyer, item.amount, 0)
      sku.quantity = sku.quantity - item.amount
    else
      lines.save(sku, reservation, item.amount)
      allowance.count(sku, call.buyer, 0, item.amount)
      sku.reserved = sku.reserved + item.amount
    end
    skus.touch(sku)
  end
  reservations.save(reservation)
  idempotency.save(call.idempotency, call.id)
  return { ok = reservation }
end)
