#!lua
-- Creates or overwrites SKUs, all or none.
--
-- Arguments: items ({ sku, quantity, per_buyer, if_match }), allow_shortfall, if_none_match, idempotency
--   A quantity or per_buyer that is absent stays as it is.
-- Answers: ok = views, replayed = views, refused = refusal, idempotency_mismatch; each view has `is_new`

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

local function replay(result)
  local views = {}
  for flag, text in string.gmatch(result, '(%d) ([^\n]+)') do
    views[#views + 1] = skus.read_view(text)
    views[#views].is_new = flag == '1'
  end
  return { replayed = views }
end

local function refusal(sku, item, call)
  if not skus.matches(sku, item.if_match) or call.if_none_match and skus.matches(sku, call.if_none_match) then
    return 'version_mismatch'
  elseif not sku then
    return not item.quantity and 'quantity_needed'
  elseif item.quantity and item.quantity < sku.reserved and not call.allow_shortfall then
    return { below_reserved = sku.reserved }
  end
end

return batch.serve(function(call)
  local repeated, views, results = idempotency.check(call.idempotency, replay), {}, {}
  if repeated then
    return repeated
  end
  for _, item in ipairs(call.items) do
    if not lines.expire(item.sku) then
      return 'again'
    end
    local reason = refusal(skus.load(item.sku), item, call)
    if reason then
      return skus.refuse(item.sku, reason)
    end
  end
  for index, item in ipairs(call.items) do
    local existing = skus.load(item.sku)
    local sku = existing or skus.create(item.sku)
    skus.touch(sku)
    if item.per_buyer == 0 and sku.per_buyer > 0 then
      batch.write('UNLINK', skus.key(sku, 'buyers'))
      sku.lifted_at = sku.version
    end
    sku.quantity, sku.per_buyer = item.quantity or sku.quantity, item.per_buyer or sku.per_buyer
    views[index], results[index] = skus.view(sku), (existing and '0 ' or '1 ') .. skus.write_view(sku)
    views[index].is_new = not existing
  end
  idempotency.save(call.idempotency, table.concat(results, '\n'))
  return { ok = views }
end)
