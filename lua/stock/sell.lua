#!lua
-- Decrements or increments one SKU.
--
-- Arguments: sku, change (below 0 for a sale), buyer, if_match, and those of a write
-- Answers: ok = view, replayed = view, refused = refusals

local allowance = require('stock.lib.allowance')
local answers = require('stock.lib.answers')
local checks = require('stock.lib.checks')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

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

local function sell(call)
  if not lines.expire(call.sku) then
    return 'again'
  end
  local sku = skus.load(call.sku)
  local reason = refusal(sku, call)
  if reason then
    return answers.refuse(call.sku, reason)
  end
  allowance.count(sku, call.buyer, -call.change, 0)
  ledger.move(sku, call.change < 0 and 'decrement' or 'increment', call.change, 0, call)
  return { ok = answers.view(sku) }, call.idempotency and answers.encode_view(sku) or ''
end

return write(checks.movement, sell, function(text)
  return { replayed = answers.decode_view(text) }
end)
