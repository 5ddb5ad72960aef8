#!lua flags=allow-oom
-- Reads a reservation.
--
-- Arguments: id, prefixes
-- Answers: ok = reservation, unknown_reservation, forbidden

local batch = require('runtime.batch')
local reservations = require('stock.lib.reservations')

return batch.serve(function(call)
  local reservation, refused = reservations.find(call)
  return refused or { ok = reservation }
end)
