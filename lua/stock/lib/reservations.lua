-- How a reservation is stored. Expiry writes nothing here: a held one past its deadline is expired.
--
-- reservation:ID  string  'state deadline ttl stamp count\n', count times 'amount sku\n', then the buyer

local batch = require('runtime.batch')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

-- Payment webhooks retry for three days.
local READABLE_MS = 7 * 24 * 3600 * 1000

local reservations = {}

function reservations.load(id)
  local record = batch.read('GET', batch.prefix .. 'reservation:' .. id)
  if not record then
    return nil
  end
  local state, deadline, ttl, stamp, count, at = string.match(record, '^(%a+) (%d+) (%d+) (%d+) (%d+)\n()')
  local reservation = { id = id, state = state, deadline = deadline + 0, ttl = ttl + 0, stamp = stamp + 0, items = {} }
  for index = 1, count + 0 do
    local amount, name, after = string.match(record, '^(%d+) ([^\n]+)\n()', at)
    reservation.items[index], at = { sku = name, amount = amount + 0 }, after
  end
  reservation.buyer = string.match(record, '.+', at)
  if state == 'held' and reservation.deadline <= batch.now_ms then
    reservation.state = 'expired'
  end
  for _, item in ipairs(reservation.state == 'held' and reservation.items or {}) do
    local sku = skus.load(item.sku)
    -- If the clock went back, a line that expired may be sold already: the rest must not settle.
    if not (sku and lines.exists(sku, reservation, item.amount)) then
      reservation.state = 'expired'
    end
  end
  return reservation
end

local function encode(reservation)
  local parts = {
    string.format('%s %d %d %d %d', reservation.state, reservation.deadline, reservation.ttl, reservation.stamp,
      #reservation.items),
  }
  for index, item in ipairs(reservation.items) do
    parts[index + 1] = batch.digits(item.amount) .. ' ' .. item.sku
  end
  return table.concat(parts, '\n') .. '\n' .. (reservation.buyer or '')
end

function reservations.save(reservation)
  local ends_ms = reservation.state == 'held' and reservation.deadline or batch.now_ms
  batch.write('SET', batch.prefix .. 'reservation:' .. reservation.id, encode(reservation), 'PXAT',
    batch.digits(ends_ms + READABLE_MS))
end

return reservations
