#!lua flags=allow-oom
-- Deletes a SKU that has no reserved units.
--
-- Arguments: sku, if_match, idempotency
-- Answers: ok, replayed, refused = refusal, idempotency_mismatch

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

return batch.serve(function(call)
  local repeated = idempotency.check(call.idempotency, function() return 'replayed' end)
  if repeated or not lines.expire(call.sku) then
    return repeated or 'again'
  end
  local sku = skus.load(call.sku)
  local reason = not sku and 'unknown_sku'
    or not skus.matches(sku, call.if_match) and 'version_mismatch'
    or sku.reserved > 0 and { below_reserved = sku.reserved }
  if reason then
    return skus.refuse(call.sku, reason)
  end
  skus.delete(sku)
  idempotency.save(call.idempotency, '')
  return 'ok'
end)
