-- The head of stock, SKUs, reservations and the ledger.

local batch = require('runtime.batch')

local RESERVATION_KEPT_MS = 7 * 24 * 3600 * 1000
local LEVELS = { 0, 1, 2, 3, 4, 5, 10, 20, 50, 100 }
local CHUNKS_PER_STEP, MOVEMENTS_PER_STEP = '500', 2000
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
  for _, level in ipairs(LEVELS) do
    if old[1] - old[2] <= level then
      batch.write('ZADD', batch.prefix .. (level == 0 and 'sold-out' or 'low:' .. level), '0', name)
      break
    end
  end
  if old[2] > 0 then
    batch.write('ZADD', batch.prefix .. 'reserved', '0', name)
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

-- A chunk was its SKUs, an empty line and its rows. It is now also listed under its rows' types and reservations.
local function list_chunk(chunk, id)
  local key = batch.prefix .. 'movements:' .. chunk
  local header, packed = string.match(redis.call('GET', key) or '', '^(.-)\n\n(.*)$')
  local is_readable, rows = pcall(cmsgpack.unpack, packed)
  if not is_readable or type(rows) ~= 'table' or string.find(header, '\n\t', 1, true) then
    return
  end
  local lines, seen = { header }, {}
  for _, row in ipairs(rows) do
    for _, topic in ipairs({ 'type:' .. row[3], row[10] and 'reservation:' .. row[10] or nil }) do
      if not seen[topic] then
        seen[topic], lines[#lines + 1] = true, topic
        batch.write('ZADD', batch.prefix .. 'ledger-' .. topic, id, chunk)
      end
    end
  end
  batch.write('SET', key, table.concat(lines, '\n\t') .. '\n\n' .. packed)
end

-- It goes from the newest chunk to the oldest, so that new sales cannot keep it from ending.
function stock.upgrade_ledger(before)
  local from, movements = before and '(' .. before or '+inf', 0
  local chunks = redis.call('ZREVRANGEBYSCORE', batch.prefix .. 'ledger', from, '0', 'LIMIT', '0', CHUNKS_PER_STEP)
  local last
  for _, chunk in ipairs(chunks) do
    local id, count = string.match(chunk, '^(%d+):(%d+)$')
    list_chunk(chunk, id)
    last, movements = id, movements + count
    if movements >= MOVEMENTS_PER_STEP then
      break
    end
  end
  return movements, last
end

return stock
