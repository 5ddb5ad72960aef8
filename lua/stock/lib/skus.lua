-- How a SKU is stored. Each is read once and written once in a run, however many calls touch it.
--
-- skus     zset    every SKU
-- sku:SKU  string  'quantity reserved per_buyer version lifted_at due last_movement total counted_us
--                  counted_total'; format 1 has the first six
--
-- lifted_at      the version at which it was created, or its cap last lifted
-- due            no reserved line of the SKU ends before this
-- total          a running sum of the changes to its quantity that were not a `set`
-- counted_us     when its latest count was true, and counted_total what `total` was then

local batch = require('runtime.batch')

local RECORD = '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) ?(%d*) ?(%-?%d*) ?(%d*) ?(%-?%d*)$'

-- A script that changes SKUs sets `before_load` to a function of `checks.lua`.
local skus = { NEVER = 2 ^ 52, MAX_QUANTITY = 1e15, before_load = function() end }
-- By name, the SKUs that this run has read; false for one that does not exist.
local loaded, changed = {}, {}

batch.at_start(function() loaded, changed = {}, {} end)

local function write_changes()
  for _, sku in ipairs(changed) do
    if loaded[sku.name] == sku then
      batch.write('SET', batch.prefix .. 'sku:' .. sku.name, string.format('%d %d %d %d %d %d %d %d %d %d',
        sku.quantity, sku.reserved, sku.per_buyer, sku.version, sku.lifted_at, sku.due, sku.last_movement, sku.total,
        sku.counted_us, sku.counted_total))
    end
  end
end

-- Has the SKU written at the end of the run.
function skus.save(sku)
  if not sku.is_changed then
    sku.is_changed, changed[#changed + 1] = true, sku
    if #changed == 1 then
      batch.at_end(write_changes)
    end
  end
end

function skus.key(sku, kind)
  return batch.prefix .. kind .. ':' .. sku.name
end

local function decode(name, record)
  local quantity, reserved, per_buyer, version, lifted_at, due, last_movement, total, counted_us, counted_total =
    string.match(record, RECORD)
  return {
    name = name, quantity = quantity + 0, reserved = reserved + 0, per_buyer = per_buyer + 0, version = version + 0,
    lifted_at = lifted_at + 0, due = due + 0, is_changed = false,
    -- The last change to a SKU of format 1 is like a movement that has left the ledger.
    last_movement = tonumber(last_movement) or version + 0,
    total = tonumber(total) or 0, counted_us = tonumber(counted_us) or 0, counted_total = tonumber(counted_total) or 0,
  }
end

-- Returns the SKU as stored, or false. Lines that have run out still count: see `lines.expire`.
function skus.load(name)
  if loaded[name] == nil then
    skus.before_load(name)
    local record = batch.read('GET', batch.prefix .. 'sku:' .. name)
    loaded[name] = record and decode(name, record)
  end
  return loaded[name]
end

-- Calls `visit` with the stored quantity and reserved units of each SKU, at far less cost than loading them.
function skus.each_count(names, visit)
  local keys = {}
  for index, name in ipairs(names) do
    keys[index] = batch.prefix .. 'sku:' .. name
  end
  for _, record in ipairs(keys[1] and batch.read('MGET', unpack(keys)) or {}) do
    local quantity, reserved = string.match(record or '', '^(%d+) (%d+) ')
    if quantity then
      visit(quantity + 0, reserved + 0)
    end
  end
end

function skus.create(name)
  batch.write('ZADD', batch.prefix .. 'skus', '0', name)
  loaded[name] = decode(name, string.format('0 0 0 0 0 %d', skus.NEVER))
  return loaded[name]
end

function skus.delete(sku)
  batch.write('UNLINK', skus.key(sku, 'sku'))
  batch.write('UNLINK', skus.key(sku, 'buyers'))
  batch.write('ZREM', batch.prefix .. 'skus', sku.name)
  loaded[sku.name] = false
end

-- Whether the SKU meets a condition on its version: nil, 'any', or { among = versions }.
-- A reservation has a version too, and is checked in the same way.
function skus.matches(sku, condition)
  if not condition or not sku or condition == 'any' then
    return not condition or sku
  end
  for _, wanted in ipairs(condition.among) do
    if wanted == sku.version then
      return true
    end
  end
  return false
end

-- Whether an API key with these prefixes may use the SKU. Nil allows every name.
function skus.is_allowed(name, prefixes)
  for _, prefix in ipairs(prefixes or {}) do
    if string.sub(name, 1, #prefix) == prefix then
      return true
    end
  end
  return not prefixes
end

return skus
