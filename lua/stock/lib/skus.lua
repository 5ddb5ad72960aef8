-- How a SKU is stored. Each is read once and written once in a run, however many calls touch it.
--
-- sku:SKU     string  'quantity reserved per_buyer version lifted_at due'
-- skus        zset    every SKU
-- version     string  the last version given to any SKU, so that none repeats after a delete
-- lines:SKU   zset    'reservation amount stamp buyer' -> deadline; `reserved` is their sum

local batch = require('runtime.batch')

local digits = batch.digits
local skus = { NEVER = 2 ^ 52, MAX_QUANTITY = 1e15 }
local loaded, version = {}, nil

local function write_changes()
  for name, sku in pairs(loaded) do
    if sku.is_changed then
      batch.write('SET', batch.prefix .. 'sku:' .. name,
        skus.write_view(sku) .. string.format(' %d %d', sku.lifted_at, sku.due))
    end
  end
  batch.write('SET', batch.prefix .. 'version', digits(version))
end

local function last_version()
  if not version then
    version = tonumber(batch.read('GET', batch.prefix .. 'version') or '0')
    batch.at_end(write_changes)
  end
  return version
end

function skus.next_version()
  version = math.max(last_version() + 1, batch.now_us)
  return version
end

-- Has the SKU written, for a change that callers cannot see.
function skus.keep(sku)
  last_version()
  sku.is_changed = true
end

function skus.touch(sku)
  sku.version, sku.is_changed = skus.next_version(), true
end

-- What callers see of a SKU. Zeros are left out, since each field costs the plain sale time.
function skus.view(sku)
  return {
    quantity = sku.quantity, version = sku.version,
    reserved = sku.reserved > 0 and sku.reserved or nil, per_buyer = sku.per_buyer > 0 and sku.per_buyer or nil,
  }
end

function skus.read_view(text)
  local quantity, reserved, per_buyer, its_version = string.match(text, '^(%d+) (%d+) (%d+) (%d+)$')
  return skus.view({
    quantity = quantity + 0, reserved = reserved + 0, per_buyer = per_buyer + 0, version = its_version + 0,
  })
end

function skus.write_view(sku)
  return string.format('%d %d %d %d', sku.quantity, sku.reserved, sku.per_buyer, sku.version)
end

function skus.key(sku, kind)
  return batch.prefix .. kind .. ':' .. sku.name
end

-- As stored: reservations that have run out still count. See `lines.expire`.
function skus.load(name)
  local record = not loaded[name] and batch.read('GET', batch.prefix .. 'sku:' .. name)
  if record then
    local quantity, reserved, per_buyer, its_version, lifted_at, due =
      string.match(record, '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+)$')
    loaded[name] = {
      name = name, quantity = quantity + 0, reserved = reserved + 0, per_buyer = per_buyer + 0,
      version = its_version + 0, lifted_at = lifted_at + 0, due = due + 0, is_changed = false,
    }
  end
  return loaded[name]
end

function skus.create(name)
  batch.write('ZADD', batch.prefix .. 'skus', '0', name)
  loaded[name] = { name = name, quantity = 0, reserved = 0, per_buyer = 0, lifted_at = 0, due = skus.NEVER }
  return loaded[name]
end

function skus.delete(sku)
  batch.write('UNLINK', skus.key(sku, 'sku'))
  batch.write('UNLINK', skus.key(sku, 'buyers'))
  batch.write('ZREM', batch.prefix .. 'skus', sku.name)
  loaded[sku.name] = nil
end

-- Whether the SKU meets a condition on its version: nil, 'any', or { among = versions }.
function skus.matches(sku, condition)
  for _, wanted in ipairs(sku and condition and condition.among or {}) do
    if wanted == sku.version then
      return true
    end
  end
  return not condition or sku and condition == 'any'
end

function skus.refuse(name, reason)
  return { refused = { sku = name, reason = reason } }
end

return skus
