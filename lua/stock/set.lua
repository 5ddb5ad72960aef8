#!lua
-- Creates or overwrites SKUs, all or none.
--
-- Arguments: items ({ sku, quantity, per_buyer, if_match }), counted_us, allow_shortfall, if_none_match,
--   and those of a write. A quantity or per_buyer that is absent stays as it is.
-- Answers: ok = views, replayed = views, refused = refusals, counted_in_future, counted_before_step

local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local checks = require('stock.lib.checks')
local counts = require('stock.lib.counts')
local head = require('stock.lib.head')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local skus = require('stock.lib.skus')
local write = require('stock.lib.write')

-- A caller's clock may be this far ahead of the store's.
local MOST_AHEAD_US = 60 * 1000 * 1000

-- Returns the reason to refuse `item`, or else leaves in it the `quantity` and `oversold` that are to be written.
local function check(item, call)
  local sku = skus.load(item.sku)
  if not skus.matches(sku, item.if_match) or call.if_none_match and skus.matches(sku, call.if_none_match) then
    return 'version_mismatch'
  elseif not item.quantity then
    return not sku and 'quantity_needed'
  elseif call.counted_us and sku and counts.is_outdated(sku, call.counted_us) then
    item.quantity, item.per_buyer, item.is_outdated = nil, nil, true
    return nil
  elseif call.counted_us then
    item.quantity, item.counted_total = counts.bring_forward(sku, item, call.counted_us)
  end
  if not item.quantity then
    return 'history_gone'
  elseif item.quantity < 0 then
    item.quantity, item.oversold = 0, -item.quantity
  end
  if sku and item.quantity < sku.reserved and not call.allow_shortfall then
    return { below_reserved = sku.reserved }
  end
  return item.quantity > skus.MAX_QUANTITY and 'too_many'
end

local function apply(item, call)
  local existing = skus.load(item.sku)
  local sku = existing or skus.create(item.sku)
  if not existing or item.quantity and item.quantity ~= sku.quantity then
    ledger.move(sku, 'set', item.quantity - sku.quantity, 0, call)
    sku.lifted_at = existing and sku.lifted_at or sku.version
  elseif item.per_buyer or not call.counted_us or item.quantity and item.oversold ~= sku.oversold then
    sku.version = head.next_version()
  else
    -- Should the clock go back, this shows that the count's time is in doubt.
    head.next_version()
  end
  if item.quantity then
    sku.counted_us = item.counted_total and call.counted_us or sku.version
    sku.counted_total, sku.oversold = item.counted_total or sku.total, item.oversold
  end
  if item.per_buyer == 0 and sku.per_buyer > 0 then
    batch.write('UNLINK', skus.key(sku, 'buyers'))
    sku.lifted_at = sku.version
  end
  sku.per_buyer = item.per_buyer or sku.per_buyer
  skus.save(sku)
  return sku, item.is_outdated and 'outdated' or existing and 'changed' or 'created'
end

local function set(call)
  -- From here on the time of the count is compared with versions.
  call.counted_us = call.counted_us and head.time_of(call.counted_us)
  if call.counted_us and call.counted_us > head.time_of(batch.now_us) + MOST_AHEAD_US then
    return 'counted_in_future'
  elseif call.counted_us and call.counted_us < head.stepped_at then
    return 'counted_before_step'
  elseif not lines.expire_each(call.items) then
    return 'again'
  end
  local refused = answers.refuse_each(call.items, function(item) return check(item, call) end)
  if refused then
    return refused
  end
  return answers.write_each(call.items, function(item) return apply(item, call) end)
end

return write(checks.sku, set, answers.replay_each)
