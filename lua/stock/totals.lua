#!lua flags=allow-oom
-- Counts one page of SKUs. It leaves expired lines to the sweep, which is at most a moment behind.
--
-- Arguments: after, limit, prefixes
-- Answers: ok = { skus, sold_out, with_reserved_units, resume_after }; the last is absent at the end

local batch = require('runtime.batch')
local page = require('runtime.page')
local skus = require('stock.lib.skus')

return batch.serve(function(range)
  local names = page(batch.prefix .. 'skus', range)
  local totals = { skus = #names, sold_out = 0, with_reserved_units = 0, resume_after = names[range.limit] }
  skus.each_count(names, function(quantity, reserved)
    totals.sold_out = totals.sold_out + (quantity <= reserved and 1 or 0)
    totals.with_reserved_units = totals.with_reserved_units + (reserved > 0 and 1 or 0)
  end)
  return { ok = totals }
end)
