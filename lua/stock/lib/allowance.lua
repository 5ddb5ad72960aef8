-- How much of a SKU may be taken: what is available, and what its cap leaves a buyer.
--
-- buyers:SKU  hash  buyer -> 'bought reserved', since the version `lifted_at`
--
-- The two counts are apart so that a refund cannot free what a reservation still uses.

local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local skus = require('stock.lib.skus')

local allowance = {}

local function counts(sku, buyer)
  local record = batch.read('HGET', skus.key(sku, 'buyers'), buyer)
  local bought, reserved = string.match(record or '0 0', '^(%d+) (%d+)$')
  return bought + 0, reserved + 0
end

-- Sales are counted only under a cap. Reserved units always are, since one may be set before they are sold.
function allowance.count(sku, buyer, more_bought, more_reserved)
  more_bought = sku.per_buyer > 0 and more_bought or 0
  if buyer and (more_bought ~= 0 or more_reserved ~= 0) then
    local bought, reserved = counts(sku, buyer)
    bought, reserved = math.max(0, bought + more_bought), math.max(0, reserved + more_reserved)
    if bought + reserved > 0 then
      batch.write('HSET', skus.key(sku, 'buyers'), buyer, string.format('%d %d', bought, reserved))
    else
      batch.write('HDEL', skus.key(sku, 'buyers'), buyer)
    end
  end
end

-- Counts a reservation's line as sold, and notes in it under which cap.
function allowance.count_sale(sku, buyer, item)
  allowance.count(sku, buyer, item.amount, 0)
  item.cap = sku.per_buyer > 0 and sku.lifted_at or nil
end

-- A refund frees only the allowance that its sale used, so none if the cap was set or lifted since.
function allowance.give_back(sku, buyer, item, amount)
  if item.cap == sku.lifted_at then
    allowance.count(sku, buyer, -amount, 0)
  end
end

-- Returns the reason why `buyer` cannot have `amount`, or nil. If the amount replaces a line of the
-- reservation `before`, then `held` is that line's amount, and those units are never at risk.
function allowance.refusal(sku, amount, buyer, held, before)
  held = held or 0
  local own = before and before.buyer == buyer and held or 0
  if sku.per_buyer > 0 and amount > own then
    if not buyer then
      return 'buyer_needed'
    end
    local bought, reserved = counts(sku, buyer)
    local left = sku.per_buyer - bought - reserved + (own > 0 and before.stamp > sku.lifted_at and own or 0)
    if amount > left then
      return { buyer_limit = { per_buyer = sku.per_buyer, allowance = math.max(own, left), requested = amount } }
    end
  end
  local available = held + math.max(0, sku.quantity - sku.reserved)
  if amount > available then
    return answers.insufficient(available, amount)
  end
end

return allowance
