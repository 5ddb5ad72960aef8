-- Brings a count from the past up to now, by adding every change since that was not a `set`.
--
-- Each movement has its SKU's running total of such changes. So this is one lookup and a subtraction.

local ledger = require('stock.lib.ledger')

local MOST_REFUNDS = 100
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

-- Whether a SKU that does not exist was deleted after the count. It is nil if that takes too long to tell.
local function is_deleted_since(name, counted_us)
  local movement = ledger.first_after(name, counted_us)
  for _ = 1, MOST_REFUNDS do
    -- Only the refund of a SKU that was gone already follows no earlier movement.
    if not (movement and movement.type == 'refund' and movement.previous == 0) then
      return movement ~= nil
    end
    movement = ledger.first_after(name, movement.id)
  end
end

-- Returns the quantity that `item`, counted at `counted_us`, gives now, and the running total as of the
-- count. The quantity is below 0 if more were sold since than it found, and nil if the ledger cannot tell.
function counts.bring_forward(sku, item, counted_us)
  if sku then
    local total = total_at(sku, counted_us)
    return total and item.quantity + ledger.wrap(sku.total - total), total
  end
  local is_deleted = is_deleted_since(item.sku, counted_us)
  if is_deleted == false then
    return item.quantity, 0
  end
  -- Its units went with it. That stands as a later count, of 0.
  return is_deleted and 0
end

return counts
