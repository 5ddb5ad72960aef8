-- Lets work on many SKUs go on past one that fails, and has `src/stock/upkeep.rs` log and count the failure.

local batch = require('runtime.batch')

local failures = {}

local function report(ok, result, ...)
  if not ok then
    batch.notify(batch.instance, 'stock_failed', type(result) == 'table' and result.err or tostring(result))
  end
  return ok, result, ...
end

-- Like pcall.
function failures.try(work, ...)
  return report(pcall(work, ...))
end

return failures
