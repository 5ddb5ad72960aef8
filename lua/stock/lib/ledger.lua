-- Writes movements. `ledger.move` is the only code that changes a SKU's quantity or reserved units,
-- so the movements always add up to them.

local batch = require('runtime.batch')
local chunks = require('stock.lib.chunks')
local head = require('stock.lib.head')
local skus = require('stock.lib.skus')

-- The ledger may pass its size by 1%, up to this many movements, so that most runs drop nothing.
local MOST_SLACK = 256

-- `size` is how many movements to keep. A run that is not told drops none.
local ledger = { size = nil }
local pending, written = {}, 0

batch.at_start(function() ledger.size, pending, written = nil, {}, 0 end)

-- Keeps a running total within the integers that Lua holds exactly. Differences stay right.
function ledger.wrap(total)
  return (total + 2 ^ 51) % 2 ^ 52 - 2 ^ 51
end

-- Stores the movements that this run has made so far.
function ledger.flush()
  if pending[1] then
    chunks.write(pending)
    head.kept, pending = head.kept + #pending, {}
  end
end

-- Drops whole chunks, oldest first, and more movements than the run wrote: a ledger that is too long shrinks.
local function trim()
  local excess, dropped = math.min(head.kept - ledger.size, written + MOST_SLACK + chunks.ROWS, 3000), {}
  for at, chunk in ipairs(chunks.oldest(nil, 0, excess)) do
    local id, count = chunks.id_and_count(chunk)
    if count > excess then
      break
    end
    dropped[at], excess, head.dropped, head.kept = chunk, excess - count, id, head.kept - count
  end
  if dropped[1] then
    chunks.delete(dropped)
  end
end

batch.at_end(function()
  if written == 0 then
    return
  end
  ledger.flush()
  if ledger.size and head.kept - ledger.size > math.min(ledger.size / 100, MOST_SLACK) then
    trim()
  end
  if head.watched_until > batch.now_ms then
    batch.announce('ledger', '')
  end
end)

-- Units that come in first make up for those that were sold but never existed. Returns how many are left.
local function pay_off(sku, units)
  local paid = math.min(sku.oversold, units)
  sku.oversold = sku.oversold > paid and sku.oversold - paid or nil
  return units - paid
end

-- Changes a SKU and notes the movement, whose id becomes the SKU's version. The movement takes
-- `reference`, `reason`, `refund` and `actor` from `call`, and its buyer from `reservation` or else from `call`.
function ledger.move(sku, kind, quantity_change, reserved_change, call, reservation)
  local id, total = head.next_version(), sku.total
  if kind ~= 'set' then
    total = ledger.wrap(total + quantity_change)
    quantity_change = sku.oversold and quantity_change > 0 and pay_off(sku, quantity_change) or quantity_change
  end
  sku.quantity, sku.reserved = sku.quantity + quantity_change, sku.reserved + reserved_change
  -- Adding 0 turns -0 into 0, which MessagePack would not write as an integer.
  pending[#pending + 1] = chunks.row(id, sku, kind, quantity_change + 0, reserved_change + 0, call, reservation)
  sku.version, sku.last_movement = id, id
  sku.total = total
  skus.save(sku)
  written = written + 1
  if #pending == chunks.ROWS then
    ledger.flush()
  end
end

-- Returns the first movement of a SKU after the id `after` that the ledger still has, or nil.
function ledger.first_after(name, after)
  ledger.flush()
  -- The first chunk may end with other SKUs' movements, and have only earlier ones of this SKU.
  for _, record in ipairs(chunks.read(chunks.oldest(name, after, 2))) do
    for _, row in ipairs(chunks.rows(record)) do
      local id, its_name = chunks.id_and_sku(row)
      if id > after and its_name == name then
        return chunks.movement(row)
      end
    end
  end
end

return ledger
