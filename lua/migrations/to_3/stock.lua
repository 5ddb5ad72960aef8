-- The head of stock, SKUs and reservations.

local batch = require('runtime.batch')

local RESERVATION_KEPT_MS = 7 * 24 * 3600 * 1000
local stock = {}

-- The numbers that `text` consists of, or nil if it has anything else.
local function numbers(text)
  if not string.find(text, '^%d[%d %-]*$') then
    return nil
  end
  local list = {}
  for word in string.gmatch(text, '%S+') do
    list[#list + 1] = tonumber(word)
  end
  return list
end

-- 'version kept dropped watched_until is_indexed'. Format 1 has only the version.
function stock.head(_, text)
  local old = numbers(text)
  return old and cmsgpack.pack({ old[1], old[2] or 0, old[3] or 0, old[4] or 0 })
end

-- 'quantity reserved per_buyer version lifted_at due last_movement total counted_us counted_total'.
-- Format 1 ends at `due`, and its last change is like a movement that has left the ledger.
function stock.sku(name, text)
  local old = numbers(text)
  if not (old and old[6]) then
    return nil
  end
  for index, is_in in pairs({ ['sold-out'] = old[1] <= old[2], reserved = old[2] > 0 }) do
    if is_in then
      batch.write('ZADD', batch.prefix .. index, '0', name)
    end
  end
  return cmsgpack.pack({
    old[1], old[2], old[3], old[4], old[7] or old[4], old[5], old[6], old[8] or 0, old[9] or 0, old[10] or 0,
  })
end

-- Format 1 had no lists of the held reservations.
local function list(id, deadline, stamp, lines, buyer)
  batch.write('ZADD', batch.prefix .. 'held', '0', id)
  batch.write('ZADD', batch.prefix .. 'deadlines', deadline, id)
  for _, line in ipairs(lines) do
    local member = string.format('%s %d %s ', id, line[2], stamp) .. buyer
    if redis.call('ZSCORE', batch.prefix .. 'lines:' .. line[1], member) then
      batch.write('ZADD', batch.prefix .. 'held:' .. line[1], '0', id)
    end
  end
end

-- 'state deadline ttl stamp count version kept_until is_cart\n', count times 'amount/refunded/cap sku\n', the buyer.
-- Format 1 ends its first line at `count`. An empty cart has one line of 0 units.
function stock.reservation(id, text)
  local state, deadline, ttl, stamp, count, version, kept_until, is_cart, at =
    string.match(text, '^(%a+) (%d+) (%d+) (%d+) (%d+) ?(%d*) ?(%d*) ?(%d?)\n()')
  if not state then
    return nil
  end
  local lines = {}
  for index = 1, count + 0 do
    local amount, refunded, cap, sku, after = string.match(text, '^(%d+)/?(%d*)/?(%d*) ([^\n]*)\n()', at)
    if not amount then
      return nil
    end
    lines[index], at = { sku, amount + 0, tonumber(refunded) or 0, tonumber(cap) or false }, after
  end
  local buyer, is_empty = string.sub(text, at), lines[1][2] == 0
  if version == '' and state == 'held' then
    list(id, deadline, stamp, lines, buyer)
  end
  return cmsgpack.pack({
    state, deadline + 0, ttl + 0, tonumber(version) or stamp + 0,
    tonumber(kept_until) or math.min(deadline + 0, batch.now_ms) + RESERVATION_KEPT_MS, is_cart == '1',
    buyer ~= '' and buyer, is_empty and {} or lines, stamp + 0, is_empty and lines[1][1],
  })
end

return stock
