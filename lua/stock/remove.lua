#!lua flags=allow-oom
-- Deletes a SKU that has no reserved units.
--
-- Arguments: sku, if_match, and those of a write
-- Answers: ok, replayed, refused = refusals

local answers = require('stock.lib.answers')
local checks = require('stock.lib.checks')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

local function remove(call)
  if not lines.expire(call.sku) then
    return 'again'
  end
  local sku = skus.load(call.sku)
  local reason = not sku and 'unknown_sku'
    or not skus.matches(sku, call.if_match) and 'version_mismatch'
    or sku.reserved > 0 and { still_reserved = sku.reserved }
  if reason then
    return answers.refuse(call.sku, reason)
  end
  ledger.move(sku, 'delete', -sku.quantity, 0, call)
  skus.delete(sku)
  return 'ok', ''
end

return write(checks.sku, remove, function()
  return 'replayed'
end)
