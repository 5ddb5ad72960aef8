-- How the ledger is stored. The movements of one run share chunks, so a busy SKU pays for few writes.
--
-- movements:CHUNK        string  the chunk's topics, one a line; an empty line; its rows as MessagePack
-- ledger                 zset    every CHUNK -> the id of its last movement
-- ledger:SKU             zset    the same, for the chunks that have a movement of this SKU
-- ledger-type:TYPE       zset    the same for a type of movement
-- ledger-reservation:ID  zset    the same for a reservation
--
-- CHUNK is 'id:count': the id of its last movement, and how many it has.
-- A topic names one of those sets. It is a SKU, or else a tab and 'type:TYPE' or 'reservation:ID'. The SKUs come first.

local batch = require('runtime.batch')
local failures = require('stock.lib.failures')
local head = require('stock.lib.head')

local digits = batch.digits
local LAST_ID = 2 ^ 53
local chunks = { ROWS = 64 }

-- A row is a list, to keep it small. Only this file knows its order.
-- `sku` has its new counts, but still the `last_movement` and `total` from before.
function chunks.row(id, sku, kind, quantity_change, reserved_change, call, reservation)
  local row = {
    id, sku.name, kind, quantity_change, reserved_change, sku.quantity, sku.reserved, sku.last_movement, sku.total,
    reservation and reservation.id or false, (reservation or call).buyer or false,
    call.reference or false, call.reason or false, call.actor or false, head.ahead > 0 and head.ahead or nil,
  }
  if call.refund then
    row[15], row[16] = head.ahead, call.refund
  end
  return row
end

function chunks.movement(row)
  return {
    id = row[1], sku = row[2], type = row[3], quantity_change = row[4], reserved_change = row[5], quantity = row[6],
    reserved = row[7], previous = row[8], total_before = row[9], reservation = row[10] or nil, buyer = row[11] or nil,
    reference = row[12] or nil, reason = row[13] or nil, actor = row[14] or nil, ahead_us = row[15],
    refund = row[16],
  }
end

function chunks.id_and_sku(row)
  return row[1], row[2]
end

function chunks.topic(kind, name)
  return '\t' .. kind .. ':' .. name
end

-- The set of a topic, or without one of all chunks.
local function index(topic)
  if topic and string.sub(topic, 1, 1) == '\t' then
    return batch.prefix .. 'ledger-' .. string.sub(topic, 2)
  end
  return batch.prefix .. (topic and 'ledger:' .. topic or 'ledger')
end

-- The different values that the rows have at one position.
local function distinct(rows, position)
  local values, seen = {}, {}
  for _, row in ipairs(rows) do
    local value = row[position]
    if value and not seen[value] then
      seen[value], values[#values + 1] = true, value
    end
  end
  return values
end

function chunks.write(rows)
  local id, topics = digits(rows[#rows][1]), distinct(rows, 2)
  local chunk = id .. ':' .. #rows
  for _, name in ipairs(topics) do
    batch.write('ZADD', index(name), id, chunk)
  end
  local function list_under(kind, names)
    for _, name in ipairs(names) do
      topics[#topics + 1] = chunks.topic(kind, name)
      -- A set that another program broke must not leave a change without its movement.
      failures.try(batch.write, 'ZADD', index(topics[#topics]), id, chunk)
    end
  end
  list_under('type', distinct(rows, 3))
  list_under('reservation', distinct(rows, 10))
  batch.write('ZADD', index(), id, chunk)
  batch.write('SET', batch.prefix .. 'movements:' .. chunk, table.concat(topics, '\n') .. '\n\n' .. cmsgpack.pack(rows))
end

-- The oldest `count` chunks, of one topic or of all, that end after the id `after`.
function chunks.oldest(topic, after, count)
  return batch.read('ZRANGEBYSCORE', index(topic), digits(after + 1), digits(LAST_ID), 'LIMIT', '0', digits(count))
end

-- The first `count` of those that can have a movement in `span`, which is { after, before, is_newest_first }.
function chunks.within(topic, span, count)
  -- One chunk of the whole ledger can begin before `before`, and end at or after it.
  local edge = span.before and chunks.oldest(nil, span.before - 1, 1)[1]
  local first, last = digits(span.after + 1), digits(edge and chunks.id_and_count(edge) or LAST_ID)
  if span.is_newest_first then
    return batch.read('ZREVRANGEBYSCORE', index(topic), last, first, 'LIMIT', '0', digits(count))
  end
  return batch.read('ZRANGEBYSCORE', index(topic), first, last, 'LIMIT', '0', digits(count))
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
  return string.gmatch(string.match(record or '', '^(.-)\n[\n\t]') or '', '[^\n]+')
end

function chunks.delete(list)
  local topics, of_topic = {}, {}
  for at, record in ipairs(chunks.read(list)) do
    for topic in string.gmatch(string.match(record or '', '^(.-)\n\n') or '', '[^\n]+') do
      if not of_topic[topic] then
        of_topic[topic], topics[#topics + 1] = {}, topic
      end
      table.insert(of_topic[topic], list[at])
    end
    batch.write('UNLINK', batch.prefix .. 'movements:' .. list[at])
  end
  for _, topic in ipairs(topics) do
    -- One SKU's broken key must not stop the changes to the others.
    failures.try(batch.write, 'ZREM', index(topic), unpack(of_topic[topic]))
  end
  batch.write('ZREM', index(), unpack(list))
end

return chunks
