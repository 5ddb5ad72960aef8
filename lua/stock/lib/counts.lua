-- Brings a count from the past up to now, by adding every change since that was not a `set`.
--
-- Each movement has its SKU's running total of such changes. So this is one lookup and a subtraction.

local ledger = require('stock.lib.ledger')

local counts = {}

-- Whether the SKU has a later count. Callers' clocks give milliseconds, so a tie within one is not later.
function counts.is_outdated(sku, counted_us)
  return math.floor(counted_us / 1000) < math.floor(sku.counted_us / 1000)
end

-- Returns the SKU's running total as of `counted_us`, or nil if a movement since then has left the ledger.
local function total_at(sku, counted_us)
  if counted_us == sku.counted_us then
    return sku.counted_total
  elseif counted_us >= sku.last_movement then
    return sku.total
  end
  local first = ledger.first_after(sku.name, counted_us)
  return first and first.previous <= counted_us and first.total_before or nil
end

-- Returns the quantity that `item`, counted at `counted_us`, gives now, and the running total as of the
-- count. Returns nil if the ledger cannot tell.
function counts.bring_forward(sku, item, counted_us)
  if not sku and ledger.first_after(item.sku, counted_us) then
    -- It was deleted after the count, and its units went with it. That stands as a later count, of 0.
    return 0
  elseif not sku then
    return item.quantity, 0
  end
  local total = total_at(sku, counted_us)
  return total and math.max(0, item.quantity + ledger.wrap(sku.total - total)), total
end

return counts
