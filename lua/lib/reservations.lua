-- How a reservation is stored. Expiry writes nothing here: a held one past its deadline is expired.
--
-- reservation:ID  string  'state deadline ttl stamp count\n', count times 'amount sku\n', then the buyer

local batch = require('lib.batch')
local lines = require('lib.lines')
local skus = require('lib.skus')

-- Payment webhooks retry for three days.
local READABLE_MS = 7 * 24 * 3600 * 1000

local reservations = {}

-- Each item gets its `sku`, as stored.
function reservations.load(id)
  local record = batch.read('GET', batch.area .. 'reservation:' .. id)
  if not record then
    return nil
  end
  local state, deadline, ttl, stamp, count, at = string.match(record, '^(%a+) (%d+) (%d+) (%d+) (%d+)\n()')
  local reservation = { id = id, state = state, deadline = deadline + 0, ttl = ttl + 0, stamp = stamp + 0, items = {} }
  for index = 1, count + 0 do
    local amount, name, after = string.match(record, '^(%d+) ([^\n]+)\n()', at)
    reservation.items[index], at = { name = name, amount = amount + 0 }, after
  end
  reservation.buyer = string.sub(record, at)
  if state == 'held' and reservation.deadline <= batch.now_ms then
    reservation.state = 'expired'
  end
  for _, item in ipairs(reservation.state == 'held' and reservation.items or {}) do
    item.sku = skus.load(item.name)
    -- If the clock went back, a line that expired may be sold already: the rest must not settle.
    if not (item.sku and lines.exists(item.sku, reservation, item.amount)) then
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
    parts[index + 1] = batch.digits(item.amount) .. ' ' .. item.name
  end
  return table.concat(parts, '\n') .. '\n' .. reservation.buyer
end

function reservations.save(reservation)
  local ends_ms = reservation.state == 'held' and reservation.deadline or batch.now_ms
  batch.write('SET', batch.area .. 'reservation:' .. reservation.id, encode(reservation), 'PXAT',
    batch.digits(ends_ms + READABLE_MS))
end

function reservations.answer(tag, reservation)
  return { tag, reservation.id, encode(reservation) }
end

return reservations
