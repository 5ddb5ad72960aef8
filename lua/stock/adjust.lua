#!lua
-- Adds to and takes from several SKUs, all or none. No buyer is involved, so caps do not apply.
--
-- Arguments: items ({ sku, change }, one for each SKU), allow_shortfall, and those of a write
-- Answers: ok = views, replayed = views, refused = refusals

local answers = require('stock.lib.answers')
local checks = require('stock.lib.checks')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

local function refusal(sku, change, allow_shortfall)
  if not sku then
    return 'unknown_sku'
  end
  local available = allow_shortfall and sku.quantity or sku.quantity - sku.reserved
  if change < 0 and -change > available then
    return answers.insufficient(available, -change)
  end
  return sku.quantity + change > skus.MAX_QUANTITY and 'too_many'
end

local function adjust(call)
  if not lines.expire_each(call.items) then
    return 'again'
  end
  local refused = answers.refuse_each(call.items, function(item)
    return refusal(skus.load(item.sku), item.change, call.allow_shortfall)
  end)
  if refused then
    return refused
  end
  return answers.write_each(call.items, function(item)
    local sku = skus.load(item.sku)
    if item.change ~= 0 then
      ledger.move(sku, 'adjust', item.change, 0, call)
    end
    return sku, 'changed'
  end)
end

return write(checks.movement, adjust, answers.replay_each)
