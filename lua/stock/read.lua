#!lua flags=allow-oom
-- One SKU's view.
--
-- Arguments: sku
-- Answers: ok, view    unknown_sku, sku

local batch = require('lib.batch')
local lines = require('lib.lines')
local skus = require('lib.skus')

return batch.serve(function(name)
  local sku, is_behind = lines.current(name)
  if is_behind then
    return { 'again' }
  end
  return sku and { 'ok', skus.view(sku) } or { 'unknown_sku', name }
end)
