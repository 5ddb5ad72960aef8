#!lua
-- Holds a basket, or sells it at once: every line or none.
--
-- Arguments: id, ttl_ms, buyer, is_commit, memo, then each distinct sku and its whole amount
-- Answers: ok | replayed, id, reservation    expired    unknown_sku, sku    mismatch
--   and those of allowance.refusal

local allowance = require('lib.allowance')
local batch = require('lib.batch')
local lines = require('lib.lines')
local replay = require('lib.replay')
local reservations = require('lib.reservations')
local skus = require('lib.skus')

local function replayed(earlier)
  if earlier[1] == 'mismatch' then
    return earlier
  end
  local reservation = reservations.load(earlier[2])
  if not reservation or reservation.state == 'expired' then
    return { 'expired' }
  end
  return reservations.answer('replayed', reservation)
end

return batch.serve(function(id, ttl_ms, buyer, is_commit, memo, ...)
  local earlier = replay.find(memo)
  if earlier then
    return replayed(earlier)
  end
  local fields, items, refusal = { ... }, {}, nil
  for at = 1, #fields, 2 do
    local sku, is_behind = lines.current(fields[at])
    if is_behind or not sku then
      return is_behind and { 'again' } or { 'unknown_sku', fields[at] }
    end
    items[#items + 1] = { name = sku.name, sku = sku, amount = fields[at + 1] + 0 }
    refusal = refusal or allowance.refusal(sku, fields[at + 1] + 0, buyer)
  end
  if refusal then
    return refusal
  end

  local reservation = {
    id = id, state = is_commit == '1' and 'committed' or 'held', deadline = batch.now_ms + ttl_ms,
    ttl = ttl_ms + 0, stamp = skus.next_version(), buyer = buyer, items = items,
  }
  for _, item in ipairs(items) do
    local sku = item.sku
    if reservation.state == 'held' then
      lines.file(sku, reservation, item.amount)
      allowance.count(sku, buyer, 0, item.amount)
      sku.reserved = sku.reserved + item.amount
    else
      allowance.count(sku, buyer, item.amount, 0)
      sku.quantity = sku.quantity - item.amount
    end
    skus.touch(sku)
  end
  reservations.save(reservation)
  replay.record(memo, id)
  return reservations.answer('ok', reservation)
end)
