#!lua flags=allow-oom
-- Clears the reservations that have run out, so that the ledger has their expiry though nobody touches their SKUs.
--
-- Arguments: ledger_size
-- Answers: ok = whether more are left

local batch = require('runtime.batch')
local failures = require('stock.lib.failures')
local ledger = require('stock.lib.ledger')
local lines = require('stock.lib.lines')
local reservations = require('stock.lib.reservations')

local IDS_PER_CALL, LINES_PER_CALL = 200, 2000

-- Returns how many lines the reservation has, or nil if the run's budget ended first.
local function expire(id)
  local reservation = reservations.read(id)
  local items = reservation and reservation.items or {}
  return lines.expire_each(items) and #items or nil
end

return batch.serve(function(call)
  ledger.size = call.ledger_size
  local now, most = batch.digits(batch.now_ms), batch.digits(IDS_PER_CALL)
  local ids, lines_read = batch.read('ZRANGEBYSCORE', batch.prefix .. 'deadlines', '0', now, 'LIMIT', '0', most), 0
  for _, id in ipairs(ids) do
    -- A key that another program broke must not hold up the rest.
    local is_readable, count = failures.try(expire, id)
    if not count or lines_read > LINES_PER_CALL then
      return { ok = true }
    end
    lines_read = lines_read + (is_readable and count or 0)
    reservations.unlist(id)
  end
  return { ok = ids[IDS_PER_CALL] ~= nil }
end)
