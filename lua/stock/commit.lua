#!lua flags=allow-oom
-- Sells a reservation, or a part of it, and frees the rest. From then on its items are what was sold.
--
-- Arguments: id, items (absent for all), is_late, keep_orders_ms, prefixes, and those of a write
-- Answers: ok = reservation, replayed = reservation, refused = refusals, already_settled = state,
--   committed_otherwise, reservation_expired, unknown_reservation, forbidden

local allowance = require('stock.lib.allowance')
local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local checks = require('stock.lib.checks')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

local function amounts(items)
  local by_sku = {}
  for _, item in ipairs(items) do
    by_sku[item.sku] = item.amount
  end
  return by_sku
end

local function is_repeat(reservation, items)
  local sold = amounts(reservation.items)
  for _, item in ipairs(items) do
    if sold[item.sku] ~= item.amount then
      return false
    end
  end
  return #items == #reservation.items
end

local function refusal(reservation, item, most, held)
  local sku = skus.load(item.sku)
  if item.amount > most then
    return { not_reserved = { reserved = most, requested = item.amount } }
  elseif not sku then
    return answers.insufficient(0, item.amount)
  elseif not held and reservation.buyer then
    return allowance.refusal(sku, item.amount, reservation.buyer)
  elseif not held then
    -- Without a buyer it was made before any cap, and a commit cannot name one.
    local available = sku.quantity - sku.reserved
    return item.amount > available and answers.insufficient(available, item.amount)
  end
  -- Only a count or an adjustment that left too few units can leave a held line uncovered.
  return item.amount > sku.quantity and answers.insufficient(sku.quantity, item.amount)
end

local function sell(reservation, sold, held, call)
  local items = {}
  for _, item in ipairs(reservation.items) do
    local sku, amount, freed = skus.load(item.sku), sold[item.sku] or 0, held[item.sku] or 0
    if freed > 0 then
      lines.remove(sku, reservation, freed)
    end
    if amount > 0 then
      items[#items + 1] = { sku = item.sku, amount = amount }
      allowance.count_sale(sku, reservation.buyer, items[#items])
    end
    if amount + freed > 0 then
      ledger.move(sku, 'commit', -amount, -freed, call, reservation)
    end
  end
  reservation.state, reservation.items = 'committed', items
  reservation.kept_until = batch.now_ms + (reservation.is_cart and call.keep_orders_ms or reservations.KEPT_MS)
  reservations.save(reservation)
end

local function commit(call)
  local reservation, refused = reservations.find(call)
  if refused then
    return refused
  end
  local state, items = reservation.state, call.items or reservation.items
  if state == 'committed' then
    -- A repeat gets no idempotency record. This runs on a full Redis, which repeats must not grow.
    return is_repeat(reservation, items) and { ok = reservation } or 'committed_otherwise'
  elseif state == 'cancelled' then
    return { already_settled = state }
  elseif state == 'expired' and not call.is_late then
    return 'reservation_expired'
  elseif state == 'expired' and not reservations.expire(reservation) then
    return 'again'
  end

  local reserved, held = amounts(reservation.items), reservations.held_units(reservation)
  refused = answers.refuse_each(items, function(item)
    return refusal(reservation, item, reserved[item.sku] or 0, held[item.sku])
  end)
  if refused then
    return refused
  end
  sell(reservation, amounts(items), held, call)
  return { ok = reservation }, ''
end

return write(checks.reservation, commit, reservations.replay)
