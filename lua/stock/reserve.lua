#!lua
-- Holds a basket, or sells it at once: every line or none. For a cart, the lines replace those that it had.
--
-- Arguments: id, items ({ sku, amount }, one for each SKU), ttl_ms, default_ttl_ms, buyer, is_commit, is_cart,
--   if_match, if_none_match, prefixes, and those of a write. A cart keeps a ttl, buyer or reference that is absent.
-- Answers: ok = reservation, replayed = reservation (with is_new), refused = refusals, already_settled = state,
--   cart_changed, reservation_expired, forbidden

local allowance = require('stock.lib.allowance')
local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local checks = require('stock.lib.checks')
local head = require('stock.lib.head')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

-- The idempotency record has the id of the reservation that was made, or nothing if a cart was edited.
local function replay(id, call)
  local reservation = reservations.load(id ~= '' and id or call.id)
  if not reservation or reservation.state == 'expired' then
    return 'reservation_expired'
  end
  reservation.is_new = id ~= ''
  return reservations.is_allowed(reservation, call.prefixes) and { replayed = reservation } or 'forbidden'
end

local function refuse_edit(before, call)
  if before and not reservations.is_allowed(before, call.prefixes) then
    return 'forbidden'
  elseif before and before.state ~= 'held' and before.state ~= 'expired' then
    return { already_settled = before.state }
  elseif not skus.matches(before, call.if_match) or call.if_none_match and skus.matches(before, call.if_none_match) then
    return 'cart_changed'
  end
end

-- Writes every line anew, and one movement for each SKU whose reserved units differ.
local function hold(reservation, before, held, call)
  for _, item in ipairs(before.items) do
    if held[item.sku] then
      lines.remove(skus.load(item.sku), before, item.amount)
    end
  end
  for _, item in ipairs(reservation.items) do
    local sku, change = skus.load(item.sku), item.amount - (held[item.sku] or 0)
    lines.add(sku, reservation, item.amount)
    if change ~= 0 then
      ledger.move(sku, 'reserve', 0, change, call, reservation)
    end
    held[item.sku] = nil
  end
  for _, item in ipairs(before.items) do
    if held[item.sku] then
      ledger.move(skus.load(item.sku), 'reserve', 0, -item.amount, call, reservation)
    end
  end
end

local function sell(reservation, call)
  reservation.state, reservation.kept_until = 'committed', batch.now_ms + reservations.KEPT_MS
  for _, item in ipairs(reservation.items) do
    local sku = skus.load(item.sku)
    allowance.count_sale(sku, reservation.buyer, item)
    ledger.move(sku, 'commit', -item.amount, 0, call, reservation)
  end
end

local function reserve(call)
  local existing = call.is_cart and reservations.load(call.id)
  local before, refused = existing or { items = {} }, refuse_edit(existing, call)
  if refused or not (reservations.expire(before) and lines.expire_each(call.items)) then
    return refused or 'again'
  end
  local held, buyer = reservations.held_units(before), call.buyer or before.buyer
  refused = answers.refuse_each(call.items, function(item)
    local sku = skus.load(item.sku)
    return not sku and 'unknown_sku' or allowance.refusal(sku, item.amount, buyer, held[item.sku], before)
  end)
  if refused then
    return refused
  end

  local ttl = call.ttl_ms or before.ttl or call.default_ttl_ms
  local reservation = {
    id = call.id, state = 'held', items = call.items, buyer = buyer, ttl = ttl, deadline = batch.now_ms + ttl,
    stamp = head.next_version(), is_cart = call.is_cart, is_new = not existing,
    reference = call.reference or before.reference,
    first_name = before.first_name or call.prefixes and string.match(call.prefixes[1], '[^\n]*') or '',
  }
  if call.is_commit then
    sell(reservation, call)
  else
    hold(reservation, before, held, call)
  end
  reservations.save(reservation)
  return { ok = reservation }, existing and '' or call.id
end

return write(checks.reservation, reserve, replay)
