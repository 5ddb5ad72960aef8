-- What the scripts answer about SKUs, and how an idempotency record keeps it.
--
-- A view is { quantity, reserved, per_buyer, version, oversold }, and is kept as those numbers. The last may be absent.
-- A refusal is { sku, reason }. `src/stock/error.rs` lists the reasons.

local answers = {}

-- The flag that comes before each view in the record of a write to several SKUs.
local FLAGS = { changed = '0', created = '1', outdated = '2' }

-- Zeros are left out, since each field costs the plain sale time.
function answers.view(sku)
  return {
    quantity = sku.quantity, version = sku.version, oversold = sku.oversold,
    reserved = sku.reserved > 0 and sku.reserved or nil, per_buyer = sku.per_buyer > 0 and sku.per_buyer or nil,
  }
end

function answers.encode_view(sku)
  local text = string.format('%d %d %d %d', sku.quantity, sku.reserved, sku.per_buyer, sku.version)
  return sku.oversold and string.format('%s %d', text, sku.oversold) or text
end

function answers.decode_view(text)
  local quantity, reserved, per_buyer, version, oversold = string.match(text, '^(%d+) (%d+) (%d+) (%d+) ?(%d*)$')
  return answers.view({
    quantity = quantity + 0, reserved = reserved + 0, per_buyer = per_buyer + 0, version = version + 0,
    oversold = tonumber(oversold),
  })
end

local function flagged(view, flag)
  view.is_new, view.is_outdated = flag == FLAGS.created or nil, flag == FLAGS.outdated or nil
  return view
end

-- Calls `write` for each item, which returns a SKU and one of FLAGS' names. Returns the answer, and its record.
function answers.write_each(items, write)
  local views, records = {}, {}
  for index, item in ipairs(items) do
    local sku, outcome = write(item)
    views[index] = flagged(answers.view(sku), FLAGS[outcome])
    records[index] = FLAGS[outcome] .. ' ' .. answers.encode_view(sku)
  end
  return { ok = views }, table.concat(records, '\n')
end

function answers.replay_each(record)
  local views = {}
  for flag, text in string.gmatch(record, '(%d) ([^\n]+)') do
    views[#views + 1] = flagged(answers.decode_view(text), flag)
  end
  return { replayed = views }
end

function answers.refuse(name, reason)
  return { refused = { { sku = name, reason = reason } } }
end

-- Returns the answer that names every item for which `reason_of` gives a reason, or nil if there is none.
function answers.refuse_each(items, reason_of)
  local refusals = {}
  for _, item in ipairs(items) do
    local reason = reason_of(item)
    refusals[#refusals + 1] = reason and { sku = item.sku, reason = reason } or nil
  end
  return refusals[1] and { refused = refusals }
end

function answers.insufficient(available, requested)
  return { insufficient = { available = math.max(0, available), requested = requested } }
end

return answers
