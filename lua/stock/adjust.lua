#!lua
-- Decrements or increments one SKU.
--
-- Arguments: sku, direction (down or up), amount, buyer, if_match, memo
-- Answers: ok | replayed, view    unknown_sku, sku    version_mismatch, sku    too_many, sku    mismatch
--   and those of allowance.refusal

local allowance = require('lib.allowance')
local batch = require('lib.batch')
local lines = require('lib.lines')
local replay = require('lib.replay')
local skus = require('lib.skus')

return batch.serve(function(name, direction, amount, buyer, if_match, memo)
  local earlier = replay.find(memo)
  if earlier then
    return earlier
  end
  local sku, is_behind = lines.current(name)
  if is_behind then
    return { 'again' }
  elseif not sku then
    return { 'unknown_sku', name }
  elseif not skus.matches(sku, if_match) then
    return { 'version_mismatch', name }
  end

  local taken = direction == 'down' and amount + 0 or -amount
  local refusal = taken > 0 and allowance.refusal(sku, taken, buyer)
    or sku.quantity - taken > skus.MAX_QUANTITY and { 'too_many', name }
  if refusal then
    return refusal
  end
  allowance.count(sku, buyer, taken, 0)
  sku.quantity = sku.quantity - taken
  skus.touch(sku)
  return replay.record(memo, skus.view(sku))
end)
