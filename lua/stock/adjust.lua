#!lua
-- Decrements or increments one SKU.
--
-- Arguments: sku, change (below 0 for a sale), buyer, if_match, idempotency
-- Answers: ok = view, replayed = view, refused = refusal, idempotency_mismatch

local allowance = require('stock.lib.allowance')
local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

local function replay(result)
  return { replayed = skus.read_view(result) }
end

local function refusal(sku, call)
  if not sku then
    return 'unknown_sku'
  elseif not skus.matches(sku, call.if_match) then
    return 'version_mismatch'
  elseif call.change < 0 then
    return allowance.refusal(sku, -call.change, call.buyer)
  end
  return sku.quantity + call.change > skus.MAX_QUANTITY and 'too_many'
end

return batch.serve(function(call)
  local repeated = idempotency.check(call.idempotency, replay)
  if repeated or not lines.expire(call.sku) then
    return repeated or 'again'
  end
  local sku = skus.load(call.sku)
  local reason = refusal(sku, call)
  if reason then
    return skus.refuse(call.sku, reason)
  end
  allowance.count(sku, call.buyer, -call.change, 0)
  sku.quantity = sku.quantity + call.change
  skus.touch(sku)
  idempotency.save(call.idempotency, call.idempotency and skus.write_view(sku))
  return { ok = skus.view(sku) }
end)
