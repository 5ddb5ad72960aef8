#!lua flags=allow-oom
-- A page of SKUs.
--
-- Arguments: after, limit, prefixes
-- Answers: ok = a list of { sku, view }; the view is absent if another program broke the SKU's key

local batch = require('runtime.batch')
local lines = require('stock.lib.lines')
local page = require('runtime.page')
local skus = require('stock.lib.skus')

return batch.serve(function(call)
  local entries = {}
  for index, name in ipairs(page(batch.prefix .. 'skus', call)) do
    local is_readable, is_current = pcall(lines.expire, name)
    if not is_current then
      return 'again'
    end
    local sku = is_readable and skus.load(name)
    entries[index] = { sku = name, view = sku and skus.view(sku) or nil }
  end
  return { ok = entries }
end)
