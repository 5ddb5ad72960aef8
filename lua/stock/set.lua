#!lua
-- Creates or overwrites SKUs, all or none.
--
-- Arguments: memo, allow_shortfall, if_none_match, then for each SKU: sku, quantity, per_buyer, if_match
--   An empty quantity or per_buyer stays as it is.
-- Answers: ok | replayed, a line 'is_new view' for each    mismatch
--   quantity_needed, sku    version_mismatch, sku    below_reserved, sku, reserved

local batch = require('lib.batch')
local lines = require('lib.lines')
local replay = require('lib.replay')
local skus = require('lib.skus')

local function refusal(name, quantity, if_match, if_none_match, allow_shortfall)
  local sku, is_behind = lines.current(name)
  if is_behind then
    return { 'again' }
  elseif not skus.matches(sku, if_match) or if_none_match ~= '' and skus.matches(sku, if_none_match) then
    return { 'version_mismatch', name }
  elseif not sku and not quantity then
    return { 'quantity_needed', name }
  elseif sku and quantity and quantity < sku.reserved and not allow_shortfall then
    return { 'below_reserved', name, sku.reserved }
  end
end

local function set(name, quantity, per_buyer)
  local existing = skus.load(name)
  local sku = existing or skus.create(name)
  skus.touch(sku)
  if per_buyer == 0 and sku.per_buyer > 0 then
    batch.write('UNLINK', skus.key(sku, 'buyers'))
    sku.lifted_at = sku.version
  end
  sku.quantity, sku.per_buyer = quantity or sku.quantity, per_buyer or sku.per_buyer
  return (existing and '0 ' or '1 ') .. skus.view(sku)
end

return batch.serve(function(memo, allow_shortfall, if_none_match, ...)
  local fields, views = { ... }, {}
  local answer = replay.find(memo)
  for at = 1, #fields, 4 do
    answer = answer
      or refusal(fields[at], tonumber(fields[at + 1]), fields[at + 3], if_none_match, allow_shortfall == '1')
  end
  if answer then
    return answer
  end
  for at = 1, #fields, 4 do
    views[#views + 1] = set(fields[at], tonumber(fields[at + 1]), tonumber(fields[at + 2]))
  end
  return replay.record(memo, table.concat(views, '\n'))
end)
