-- How a reservation is stored. Expiry writes nothing to its record: a held one past its deadline is expired.
--
-- reservation:ID  string  'state deadline ttl stamp count version kept_until is_cart\n', count times
--                         'amount/refunded/cap sku\n', then the buyer. Format 1 ends its first line at `count`
-- held            zset    the ids of the held ones, in order, for the list
-- deadlines       zset    the same ids -> deadline, for the sweep
--
-- `stamp` is the version at which its lines were written. `cap` is there if a line was sold under a cap, and is
-- the SKU's `lifted_at` of that time. An empty cart has one line of 0 units, whose name says which API keys may use it.

local batch = require('runtime.batch')
local head = require('stock.lib.head')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

-- Payment webhooks retry for three days.
local reservations = { KEPT_MS = 7 * 24 * 3600 * 1000 }

-- Returns the reservation as its record has it, or nil.
function reservations.read(id)
  local record = batch.read('GET', batch.prefix .. 'reservation:' .. id)
  if not record then
    return nil
  end
  local state, deadline, ttl, stamp, count, version, kept_until, is_cart, at =
    string.match(record, '^(%a+) (%d+) (%d+) (%d+) (%d+) ?(%d*) ?(%d*) ?(%d?)\n()')
  local items = {}
  for index = 1, count + 0 do
    local amount, refunded, cap, name, after = string.match(record, '^(%d+)/?(%d*)/?(%d*) ([^\n]*)\n()', at)
    items[index] = { sku = name, amount = amount + 0, refunded = tonumber(refunded) or 0, cap = tonumber(cap) }
    at = after
  end
  return {
    id = id, state = state == 'held' and deadline + 0 <= batch.now_ms and 'expired' or state,
    items = items[1].amount > 0 and items or {}, first_name = items[1].sku,
    deadline = deadline + 0, ttl = ttl + 0, stamp = stamp + 0, version = tonumber(version) or stamp + 0,
    kept_until = tonumber(kept_until) or math.min(deadline + 0, batch.now_ms) + reservations.KEPT_MS,
    is_cart = is_cart == '1', buyer = string.match(record, '.+', at),
  }
end

local function has_line(reservation, item)
  local sku = skus.load(item.sku)
  return sku and lines.exists(sku, reservation, item.amount)
end

-- The same, checked against its lines. If the clock went back, one of them may have expired and been
-- sold already, and then the rest must not settle.
function reservations.load(id)
  local reservation = reservations.read(id)
  for _, item in ipairs(reservation and reservation.state == 'held' and reservation.items or {}) do
    if not has_line(reservation, item) then
      reservation.state = 'expired'
    end
  end
  return reservation
end

-- Returns the units that a held or expired reservation has, by SKU. Clear its expired lines first.
function reservations.held_units(reservation)
  local held = {}
  for _, item in ipairs(reservation.items) do
    held[item.sku] = (reservation.state == 'held' or has_line(reservation, item)) and item.amount or nil
  end
  return held
end

function reservations.is_allowed(reservation, prefixes)
  for _, item in ipairs(prefixes and reservation.items or {}) do
    if not skus.is_allowed(item.sku, prefixes) then
      return false
    end
  end
  return skus.is_allowed(reservation.first_name, prefixes)
end

function reservations.list(id, deadline)
  batch.write('ZADD', batch.prefix .. 'held', '0', id)
  batch.write('ZADD', batch.prefix .. 'deadlines', batch.digits(deadline), id)
end

function reservations.unlist(id)
  batch.write('ZREM', batch.prefix .. 'held', id)
  batch.write('ZREM', batch.prefix .. 'deadlines', id)
end

-- Writes it with a new version. A settled one stays until its `kept_until`.
function reservations.save(reservation)
  reservation.version = head.next_version()
  if reservation.state == 'held' then
    reservation.kept_until = reservation.deadline + reservations.KEPT_MS
    reservations.list(reservation.id, reservation.deadline)
  else
    reservations.unlist(reservation.id)
  end
  local items = reservation.items[1] and reservation.items or { { sku = reservation.first_name, amount = 0 } }
  local parts = {
    string.format('%s %d %d %d %d %d %d %d', reservation.state, reservation.deadline, reservation.ttl,
      reservation.stamp, #items, reservation.version, reservation.kept_until, reservation.is_cart and 1 or 0),
  }
  for index, item in ipairs(items) do
    parts[index + 1] = string.format(item.cap and '%d/%d/%d ' or '%d/%d ', item.amount, item.refunded or 0, item.cap)
      .. item.sku
  end
  batch.write('SET', batch.prefix .. 'reservation:' .. reservation.id,
    table.concat(parts, '\n') .. '\n' .. (reservation.buyer or ''), 'PXAT', batch.digits(reservation.kept_until))
end

-- Returns the reservation that `call` names, or nil and the answer.
function reservations.find(call)
  local reservation = reservations.load(call.id)
  if not reservation or not reservations.is_allowed(reservation, call.prefixes) then
    return nil, reservation and 'forbidden' or 'unknown_reservation'
  end
  return reservation
end

-- A repeated commit, cancel or refund shows the reservation as it is now.
function reservations.replay(_, call)
  local reservation, refusal = reservations.find(call)
  return refusal or { replayed = reservation }
end

return reservations
