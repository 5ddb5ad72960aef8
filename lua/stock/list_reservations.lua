#!lua flags=allow-oom
-- Reads a page of the held reservations, or as much of one as a few milliseconds find.
--
-- Arguments: range (of ids), sku, prefixes (of the SKUs that the caller may see)
-- Answers: ok = { found, resume_after }; `resume_after` is there if it stopped before the page was full

local batch = require('runtime.batch')
local page = require('runtime.page')
local reservations = require('stock.lib.reservations')

local IDS_PER_CALL, LINES_PER_CALL = 250, 2000

return batch.serve(function(call)
  local range, limit, found, lines_read = call.range, call.range.limit, {}, 0
  range.limit = IDS_PER_CALL
  local ids = page(batch.prefix .. (call.sku and 'held:' .. call.sku or 'held'), range)
  for _, id in ipairs(ids) do
    local reservation = reservations.read(id)
    if reservation and reservation.state == 'held' and reservations.is_allowed(reservation, call.prefixes) then
      found[#found + 1] = reservation
    end
    lines_read = lines_read + (reservation and #reservation.items or 0)
    if #found == limit or lines_read >= LINES_PER_CALL then
      return { ok = { found = found, resume_after = #found < limit and id or nil } }
    end
  end
  return { ok = { found = found, resume_after = ids[IDS_PER_CALL] } }
end)
