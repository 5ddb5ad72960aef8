-- How the ledger is stored. The movements of one run share chunks, so a busy SKU pays for few writes.
--
-- movements:CHUNK  string  the chunk's SKUs, one a line; an empty line; its rows as MessagePack
-- ledger           zset    every CHUNK -> the id of its last movement
-- ledger:SKU       zset    the same, for the chunks that have a movement of this SKU
--
-- CHUNK is 'id:count': the id of its last movement, and how many it has.

local batch = require('runtime.batch')
local failures = require('stock.lib.failures')
local head = require('stock.lib.head')

local digits = batch.digits
local LAST_ID = 2 ^ 53
local chunks = { ROWS = 64 }

-- A row is a list, to keep it small. Only this file knows its order.
-- `sku` has its new counts, but still the `last_movement` and `total` from before.
function chunks.row(id, sku, kind, quantity_change, reserved_change, call, reservation)
  return {
    id, sku.name, kind, quantity_change, reserved_change, sku.quantity, sku.reserved, sku.last_movement, sku.total,
    reservation and reservation.id or false, (reservation or call).buyer or false,
    call.reference or false, call.reason or false, call.actor or false, head.ahead > 0 and head.ahead or nil,
  }
end

function chunks.movement(row)
  return {
    id = row[1], sku = row[2], type = row[3], quantity_change = row[4], reserved_change = row[5], quantity = row[6],
    reserved = row[7], previous = row[8], total_before = row[9], reservation = row[10] or nil, buyer = row[11] or nil,
    reference = row[12] or nil, reason = row[13] or nil, actor = row[14] or nil, ahead_us = row[15],
  }
end

function chunks.id_and_sku(row)
  return row[1], row[2]
end

local function index(sku_name)
  return batch.prefix .. (sku_name and 'ledger:' .. sku_name or 'ledger')
end

function chunks.write(rows)
  local id, names, seen = digits(rows[#rows][1]), {}, {}
  local chunk = id .. ':' .. #rows
  for _, row in ipairs(rows) do
    local name = row[2]
    if not seen[name] then
      seen[name], names[#names + 1] = true, name
      batch.write('ZADD', index(name), id, chunk)
    end
  end
  batch.write('ZADD', index(), id, chunk)
  batch.write('SET', batch.prefix .. 'movements:' .. chunk, table.concat(names, '\n') .. '\n\n' .. cmsgpack.pack(rows))
end

-- The oldest `count` chunks, of one SKU or of all, that end after the id `after`.
function chunks.oldest(sku_name, after, count)
  return batch.read('ZRANGEBYSCORE', index(sku_name), digits(after + 1), digits(LAST_ID), 'LIMIT', '0', digits(count))
end

-- The newest `count` of them that end before the id `before`, if that is given.
function chunks.newest(sku_name, after, before, count)
  local from = digits((before or LAST_ID) - 1)
  return batch.read('ZREVRANGEBYSCORE', index(sku_name), from, digits(after + 1), 'LIMIT', '0', digits(count))
end

function chunks.id_and_count(chunk)
  local id, count = string.match(chunk, '^(%d+):(%d+)$')
  return id + 0, count + 0
end

-- Returns the record of each chunk in `list`.
function chunks.read(list)
  local keys = {}
  for at, chunk in ipairs(list) do
    keys[at] = batch.prefix .. 'movements:' .. chunk
  end
  return keys[1] and batch.read('MGET', unpack(keys)) or {}
end

function chunks.rows(record)
  local _, header_end = string.find(record, '\n\n', 1, true)
  return cmsgpack.unpack(string.sub(record, header_end + 1))
end

-- Iterates over a record's SKUs. A record that another program removed has none.
function chunks.skus(record)
  return string.gmatch(string.match(record or '', '^(.-)\n\n') or '', '[^\n]+')
end

function chunks.delete(list)
  local names, of_sku = {}, {}
  for at, record in ipairs(chunks.read(list)) do
    for name in chunks.skus(record) do
      if not of_sku[name] then
        of_sku[name], names[#names + 1] = {}, name
      end
      table.insert(of_sku[name], list[at])
    end
    batch.write('UNLINK', batch.prefix .. 'movements:' .. list[at])
  end
  for _, name in ipairs(names) do
    -- One SKU's broken key must not stop the changes to the others.
    failures.try(batch.write, 'ZREM', index(name), unpack(of_sku[name]))
  end
  batch.write('ZREM', index(), unpack(list))
end

return chunks
