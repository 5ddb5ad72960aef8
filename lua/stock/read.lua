#!lua flags=allow-oom
-- Reads SKUs, all as of one instant.
--
-- Arguments: skus, is_hurried
-- Answers: ok = a list of { sku, view }; the view is absent if there is no such SKU

local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

return batch.serve(function(call)
  local entries = {}
  lines.begin(call)
  for index, name in ipairs(call.skus) do
    if not lines.expire(name) then
      return 'again'
    end
    local sku = skus.load(name)
    entries[index] = { sku = name, view = sku and answers.view(sku) or nil }
  end
  return { ok = entries }
end)
