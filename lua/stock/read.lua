#!lua flags=allow-oom
-- One SKU's view.
--
-- Arguments: sku
-- Answers: ok = view, refused = refusal

local batch = require('runtime.batch')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

return batch.serve(function(call)
  if not lines.expire(call.sku) then
    return 'again'
  end
  local sku = skus.load(call.sku)
  return sku and { ok = skus.view(sku) } or skus.refuse(call.sku, 'unknown_sku')
end)
