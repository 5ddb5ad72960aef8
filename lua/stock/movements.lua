#!lua flags=allow-oom
-- Reads a page of the ledger, or as much of one as a few milliseconds find.
--
-- Arguments: after, limit, is_newest_first, most_rows (to unpack),
--   must_be_whole (refuse if a movement after `after` was dropped)
-- Optional:  before, sku, prefixes, reservation, types (a set), since_us, until_us
-- Answers: ok = { found, last_id, dropped, resume_at, chunks_read }, movements_gone
--   `last_id` is at or past the newest movement, and `dropped` is the last that has left the ledger.
--   `resume_at` is there if more may follow, and is the next call's `after`, or its `before`.

local batch = require('runtime.batch')
local chunks = require('stock.lib.chunks')
local filter = require('stock.lib.filter')
local has_prefix = require('runtime.has_prefix')
local head = require('stock.lib.head')
local ledger = require('stock.lib.ledger')
local skus = require('stock.lib.skus')

local CHUNKS_PER_CALL = 100

-- Each movement names the one before it of its SKU, so a quiet SKU's reader is not turned away for
-- what a busy SKU pushed out. That chain starts anew when a SKU is created, and is then no proof.
local function has_missed(call)
  if call.after >= head.dropped then
    return false
  elseif not call.sku then
    return true
  end
  local first, sku = ledger.first_after(call.sku, call.after), skus.load(call.sku)
  local previous = first and first.previous or sku and sku.last_movement or 0
  return previous == 0 or previous > call.after
end

local function has_allowed_sku(record, prefixes)
  for name in chunks.skus(record) do
    if has_prefix(name, prefixes) then
      return true
    end
  end
end

-- Adds a chunk's wanted movements to `found`, until the page is full. Returns how many it had to unpack.
local function collect(found, record, call)
  local rows = (call.sku or has_allowed_sku(record, call.prefixes)) and chunks.rows(record) or {}
  for at = 1, #rows do
    local movement = #found < call.limit and filter.pick(call, rows[call.is_newest_first and #rows + 1 - at or at])
    if movement then
      movement.previous, movement.total_before = nil, nil
      found[#found + 1] = movement
    end
  end
  return #rows
end

return batch.serve(function(call)
  if call.must_be_whole and has_missed(call) then
    return 'movements_gone'
  end
  local topics = filter.topics(call)
  local count = (call.prefixes or topics[2]) and CHUNKS_PER_CALL or math.min(call.limit + 1, CHUNKS_PER_CALL)
  -- One more than is read, which shows where to go on.
  local list = filter.chunks(call, topics, count + 1)
  local page = { found = {}, last_id = head.version, dropped = head.dropped, chunks_read = math.min(#list, count) }
  local rows_left = call.most_rows
  for at, record in ipairs(chunks.read({ unpack(list, 1, page.chunks_read) })) do
    rows_left = rows_left - collect(page.found, record, call)
    if #page.found == call.limit then
      page.resume_at = page.found[call.limit].id
      break
    elseif list[at + 1] and (rows_left <= 0 or at == count) then
      page.resume_at = call.is_newest_first and chunks.id_and_count(list[at + 1]) + 1 or chunks.id_and_count(list[at])
      break
    end
  end
  return { ok = page }
end)
