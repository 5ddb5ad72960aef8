#!lua flags=allow-oom
-- Sells a reservation, or a part of it, and frees the rest. From then on its items are what was sold.
--
-- Arguments: id, items (absent for all), is_late, if_match, keep_orders_ms, prefixes, and those of a write
-- Answers: ok = reservation, replayed = reservation, refused = refusals, already_settled = state,
--   committed_otherwise, cart_changed, reservation_expired, unknown_reservation, forbidden
--   ok = { refused = refusals } is a refusal that has been recorded. As a success it waits until that is durable.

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

local function by_sku(items)
  local found = {}
  for _, item in ipairs(items) do
    found[item.sku] = item
  end
  return found
end

-- A repeat gets no idempotency record. This runs on a full Redis, which repeats must not grow.
local function commit_again(reservation, items, if_match)
  if not (skus.matches(reservation, if_match) or skus.matches({ version = reservation.sold_version }, if_match)) then
    return 'cart_changed'
  end
  local sold = amounts(reservation.items)
  for _, item in ipairs(items) do
    if sold[item.sku] ~= item.amount then
      return 'committed_otherwise'
    end
  end
  return #items == #reservation.items and { ok = reservation } or 'committed_otherwise'
end

-- A shop gives the money back when a late commit is refused. So those units must not be sold when they come back
-- and the payment's webhook comes again. The reservation's lines remember the refusal until they are replaced.
local function record_refusals(reservation, items, refusals)
  local own, asked = by_sku(reservation.items), amounts(items)
  for _, each in ipairs(refusals) do
    own[each.sku].refusal = { amount = asked[each.sku], reason = each.reason }
  end
  reservations.rewrite(reservation)
end

local function recorded_refusals(own, items)
  return answers.refuse_each(items, function(item)
    local earlier = own[item.sku].refusal
    return earlier and item.amount >= earlier.amount and earlier.reason
  end)
end

local function exceeding(own, items)
  return answers.refuse_each(items, function(item)
    local most = own[item.sku] and own[item.sku].amount or 0
    return item.amount > most and { not_reserved = { reserved = most, requested = item.amount } }
  end)
end

local function refusal(reservation, item, held)
  local sku = skus.load(item.sku)
  if not sku then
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
  call.reference = call.reference or reservation.reference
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
  reservation.state, reservation.items, reservation.sold_version = 'committed', items, reservation.version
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
    return commit_again(reservation, items, call.if_match)
  elseif state == 'cancelled' then
    return { already_settled = state }
  elseif not skus.matches(reservation, call.if_match) then
    return 'cart_changed'
  elseif state == 'expired' and not call.is_late then
    return 'reservation_expired'
  elseif state == 'expired' and not reservations.expire(reservation) then
    return 'again'
  end

  local own, held = by_sku(reservation.items), reservations.held_units(reservation)
  refused = exceeding(own, items)
  if refused then
    return refused
  end
  refused = recorded_refusals(own, items)
  if refused then
    return { ok = refused }
  end
  refused = answers.refuse_each(items, function(item) return refusal(reservation, item, held[item.sku]) end)
  -- While expired lines still count, the refusal may be false, and the call is made again.
  if refused and call.is_late and not lines.is_behind then
    record_refusals(reservation, items, refused.refused)
    return { ok = refused }
  elseif refused then
    return refused
  end
  sell(reservation, amounts(items), held, call)
  return { ok = reservation }, ''
end

return write(checks.reservation, commit, reservations.replay)
