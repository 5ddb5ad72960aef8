-- A kept place has no request to hear that it was evicted. The token's next request is told, or else it would
-- join the queue again and go on as if nothing had happened.
--
-- evicted:ID:NAME  string  for as long as the place would have been kept

local batch = require('runtime.batch')

local evictions = {}

local function key(name, id)
  return batch.prefix .. 'evicted:' .. id .. ':' .. name
end

function evictions.note(name, place)
  batch.write('SET', key(name, place.id), '', 'PXAT', batch.digits(place.kept_until))
end

-- Whether this acquire comes back for a place that was evicted. It is told once, and may then ask again.
function evictions.take(call)
  if (call.keep_place_ms or 0) > 0 and batch.read('GET', key(call.name, call.id)) then
    batch.write('UNLINK', key(call.name, call.id))
    return true
  end
end

return evictions
