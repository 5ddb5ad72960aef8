-- How a reservation is stored. Expiry writes nothing to its record: a held one past its deadline is expired.
--
-- reservation:ID  string  its record
-- held            zset    the ids of the held ones, in order, for the list
-- deadlines       zset    the same ids -> deadline, for the sweep

local batch = require('runtime.batch')
local codec = require('runtime.codec')
local has_prefix = require('runtime.has_prefix')
local head = require('stock.lib.head')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')

local RECORD = codec.define('the reservation', {
  'state', 'deadline', 'ttl', 'version', 'kept_until', 'is_cart', 'buyer', 'lines',
  -- The version at which its lines were written.
  'stamp',
  -- The name that says which API keys may use it while it has no line.
  'first_name',
  -- The `reference` that it was last put with, and the version that it had when it was committed.
  'reference', 'sold_version',
}, { 'id', 'items', 'is_new' })
-- `cap` is there if the line was sold under a cap, and is the SKU's `lifted_at` of that time.
-- `refusal` is there if a late commit was refused this line, and is { amount, reason }.
local LINE = codec.define('a line', { 'sku', 'amount', 'refunded', 'cap', 'refusal' })

-- Payment webhooks retry for three days.
local reservations = { KEPT_MS = 7 * 24 * 3600 * 1000 }

-- Returns the reservation as its record has it, or nil.
function reservations.read(id)
  local record = batch.read('GET', batch.prefix .. 'reservation:' .. id)
  if not record then
    return nil
  end
  local reservation, items = RECORD.decode(record), {}
  for index, line in ipairs(reservation.lines) do
    items[index] = LINE.from_list(line)
    items[index].refunded = items[index].refunded or 0
  end
  reservation.id, reservation.items, reservation.lines = id, items, nil
  reservation.first_name = reservation.first_name or items[1].sku
  if reservation.state == 'held' and reservation.deadline <= batch.now_ms then
    reservation.state = 'expired'
  end
  return reservation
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

-- Like `lines.expire_each` for its items. Even a hurried call clears the reservation's own lines if they have run out.
function reservations.expire(reservation)
  if not lines.expire_each(reservation.items) then
    return false
  end
  for _, item in ipairs(lines.is_behind and reservation.items or {}) do
    if reservation.deadline <= batch.now_ms and has_line(reservation, item) then
      lines.end_by_time(skus.load(item.sku), reservation, item.amount)
    end
  end
  return true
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
    if not has_prefix(item.sku, prefixes) then
      return false
    end
  end
  return has_prefix(reservation.first_name, prefixes)
end

function reservations.unlist(id)
  batch.write('ZREM', batch.prefix .. 'held', id)
  batch.write('ZREM', batch.prefix .. 'deadlines', id)
end

-- Writes its record alone, and leaves its version as it is.
function reservations.rewrite(reservation)
  reservation.lines = {}
  for index, item in ipairs(reservation.items) do
    reservation.lines[index], reservation.first_name = LINE.to_list(item), nil
  end
  local key = batch.prefix .. 'reservation:' .. reservation.id
  batch.write('SET', key, RECORD.encode(reservation), 'PXAT', batch.digits(reservation.kept_until))
  reservation.lines = nil
end

-- Writes it with a new version. A settled one stays until its `kept_until`.
function reservations.save(reservation)
  reservation.version = head.next_version()
  if reservation.state == 'held' then
    reservation.kept_until = reservation.deadline + reservations.KEPT_MS
    batch.write('ZADD', batch.prefix .. 'held', '0', reservation.id)
    batch.write('ZADD', batch.prefix .. 'deadlines', batch.digits(reservation.deadline), reservation.id)
  else
    reservations.unlist(reservation.id)
  end
  reservations.rewrite(reservation)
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
