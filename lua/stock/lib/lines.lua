-- The reserved lines of a SKU. Units go back only with the removal of their line, so never twice.
--
-- A line holds all that its expiry needs. Whoever next touches the SKU clears those that have run
-- out, without reading their reservations and without any instance having run in between.

local allowance = require('stock.lib.allowance')
local batch = require('runtime.batch')
local skus = require('stock.lib.skus')

local digits = batch.digits
local lines = {}

local function member(reservation, amount)
  return string.format('%s %d %d ', reservation.id, amount, reservation.stamp) .. (reservation.buyer or '')
end

-- A line from before the cap was last lifted no longer counts against its buyer.
local function give_back(sku, amount, stamp, buyer)
  sku.reserved = sku.reserved - amount
  if stamp > sku.lifted_at then
    allowance.count(sku, buyer, 0, -amount)
  end
end

local function expire(sku)
  local key = skus.key(sku, 'lines')
  local ended = batch.read('ZRANGEBYSCORE', key, '0', digits(batch.now_ms), 'LIMIT', '0', digits(batch.budget))
  batch.budget = batch.budget - math.max(1, #ended)
  if #ended > 0 then
    batch.write('ZREM', key, unpack(ended))
    for _, line in ipairs(ended) do
      local amount, stamp, buyer = string.match(line, '^%S+ (%d+) (%d+) (.*)$')
      give_back(sku, amount + 0, stamp + 0, buyer ~= '' and buyer or nil)
    end
    skus.touch(sku)
  end
  sku.due = tonumber(batch.read('ZRANGE', key, '0', '0', 'WITHSCORES')[2] or skus.NEVER)
  skus.keep(sku)
end

-- Clears a SKU's expired lines. Returns false if some are left, and the call must be made `again`.
function lines.expire(name)
  local sku = skus.load(name)
  if sku and sku.due <= batch.now_ms and batch.budget > 0 then
    expire(sku)
  end
  return not sku or sku.due > batch.now_ms
end

function lines.exists(sku, reservation, amount)
  return batch.read('ZSCORE', skus.key(sku, 'lines'), member(reservation, amount))
end

-- Writes the line, or moves its deadline.
function lines.save(sku, reservation, amount)
  batch.write('ZADD', skus.key(sku, 'lines'), digits(reservation.deadline), member(reservation, amount))
  sku.due = math.min(sku.due, reservation.deadline)
end

function lines.cancel(sku, reservation, amount)
  batch.write('ZREM', skus.key(sku, 'lines'), member(reservation, amount))
  give_back(sku, amount, reservation.stamp, reservation.buyer)
  skus.touch(sku)
end

function lines.commit(sku, reservation, amount)
  lines.cancel(sku, reservation, amount)
  sku.quantity = sku.quantity - amount
  allowance.count(sku, reservation.buyer, amount, 0)
end

return lines
