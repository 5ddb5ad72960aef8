-- The reserved lines of a SKU. Units go back only with the removal of their line, so never twice.
--
-- lines:SKU  zset  'reservation amount stamp buyer' -> deadline; the SKU's `reserved` is their sum
-- held:SKU   zset  the ids of those reservations, in order, for the list
--
-- A line holds all that its expiry needs. Whoever next touches the SKU clears those that have run
-- out, without reading their reservations and without any instance having run in between.
--
-- Clearing very many takes seconds. So Rust sends a call that has waited for long again with `is_hurried`, and it then
-- goes on with the rest still counted as reserved. That can never oversell, but its refusal could be false.

local allowance = require('stock.lib.allowance')
local batch = require('runtime.batch')
local checks = require('stock.lib.checks')
local ledger = require('stock.lib.ledger')
local skus = require('stock.lib.skus')

local digits = batch.digits
-- `is_behind` says that the present call has passed over expired lines.
local lines = { is_behind = false }
local is_hurried = false

function lines.begin(call)
  is_hurried, lines.is_behind = call.is_hurried, false
end

-- A space in a cart's id is written as the byte 1, which no id can have.
local function encode(reservation, amount)
  return (string.gsub(reservation.id, ' ', '\1')) .. string.format(' %d %d ', amount, reservation.stamp)
    .. (reservation.buyer or '')
end

-- Returns what a line knows of its reservation, and its amount.
local function decode(line)
  local id, amount, stamp, buyer = string.match(line, '^([^ ]+) (%d+) (%d+) (.*)$')
  return { id = (string.gsub(id, '\1', ' ')), stamp = stamp + 0, buyer = buyer ~= '' and buyer or nil }, amount + 0
end

function lines.exists(sku, reservation, amount)
  return batch.read('ZSCORE', skus.key(sku, 'lines'), encode(reservation, amount))
end

function lines.set_deadline(sku, reservation, amount)
  batch.write('ZADD', skus.key(sku, 'lines'), digits(reservation.deadline), encode(reservation, amount))
  if reservation.deadline < sku.due then
    sku.due = reservation.deadline
    skus.save(sku)
  end
end

-- Whoever adds or removes a line also notes the movement, which changes the SKU's `reserved`.
function lines.add(sku, reservation, amount)
  lines.set_deadline(sku, reservation, amount)
  batch.write('ZADD', skus.key(sku, 'held'), '0', reservation.id)
  allowance.count(sku, reservation.buyer, 0, amount)
end

function lines.remove(sku, reservation, amount)
  batch.write('ZREM', skus.key(sku, 'lines'), encode(reservation, amount))
  batch.write('ZREM', skus.key(sku, 'held'), reservation.id)
  -- A line from before the cap was last lifted no longer counts against its buyer.
  if reservation.stamp > sku.lifted_at then
    allowance.count(sku, reservation.buyer, 0, -amount)
  end
end

function lines.end_by_time(sku, reservation, amount)
  lines.remove(sku, reservation, amount)
  ledger.move(sku, 'expire', 0, -amount, {}, reservation)
end

local function expire_some(sku)
  checks.reservation(sku.name)
  local key = skus.key(sku, 'lines')
  local ended = batch.read('ZRANGEBYSCORE', key, '0', digits(batch.now_ms), 'LIMIT', '0', digits(batch.budget))
  batch.budget = batch.budget - math.max(1, #ended)
  for _, line in ipairs(ended) do
    lines.end_by_time(sku, decode(line))
  end
  sku.due = tonumber(batch.read('ZRANGE', key, '0', '0', 'WITHSCORES')[2] or skus.NEVER)
  skus.save(sku)
end

-- Clears a SKU's expired lines. Returns false if some are left, and the call must be made `again`.
function lines.expire(name)
  local sku = skus.load(name)
  if sku and sku.due <= batch.now_ms and batch.budget > 0 then
    expire_some(sku)
  end
  local is_clear = not sku or sku.due > batch.now_ms
  lines.is_behind = lines.is_behind or not is_clear
  return is_clear or is_hurried or false
end

-- The same for the `sku` of each item.
function lines.expire_each(items)
  for _, item in ipairs(items) do
    if not lines.expire(item.sku) then
      return false
    end
  end
  return true
end

return lines
