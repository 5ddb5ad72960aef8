-- How a SKU is stored. Each is read once and written once in a run, however many calls touch it.
--
-- skus      zset    every SKU
-- reserved  zset    those that have reserved units
-- sku:SKU   string  its record

local batch = require('runtime.batch')
local codec = require('runtime.codec')
local failures = require('stock.lib.failures')
local levels = require('stock.lib.levels')

local RECORD = codec.define('the SKU', {
  'quantity', 'reserved', 'per_buyer', 'version', 'last_movement',
  -- The version at which it was created, or its cap last lifted.
  'lifted_at',
  -- No reserved line of the SKU ends before this.
  'due',
  -- A running sum of the changes to its quantity that were not a `set`.
  'total',
  -- When its latest count was true, and what `total` was then.
  'counted_us', 'counted_total',
  -- The units that were sold but never existed, if there are any. Its quantity is then 0.
  'oversold',
}, { 'name', 'is_changed', 'level_index', 'reserved_index' })

-- A script that changes SKUs sets `before_load` to a function of `checks.lua`.
local skus = { NEVER = 2 ^ 52, MAX_QUANTITY = 1e15, before_load = function() end }
-- By name, the SKUs that this run has read; false for one that does not exist.
local loaded, changed = {}, {}

batch.at_start(function() loaded, changed = {}, {} end)

-- Moves a SKU from one set to another. Either may be nil.
-- A set that another program broke must not leave the run's other writes half done.
local function refile(sku, from, to)
  if from and from ~= to then
    failures.try(batch.write, 'ZREM', batch.prefix .. from, sku.name)
  end
  if to and to ~= from then
    failures.try(batch.write, 'ZADD', batch.prefix .. to, '0', sku.name)
  end
end

local function indexes_of(sku)
  return levels.index(sku.quantity - sku.reserved), sku.reserved > 0 and 'reserved' or nil
end

batch.at_end(function()
  for _, sku in ipairs(changed) do
    if loaded[sku.name] == sku then
      batch.write('SET', batch.prefix .. 'sku:' .. sku.name, RECORD.encode(sku))
      local level_index, reserved_index = indexes_of(sku)
      refile(sku, sku.level_index, level_index)
      refile(sku, sku.reserved_index, reserved_index)
    end
  end
end)

-- Has the SKU written at the end of the run.
function skus.save(sku)
  if not sku.is_changed then
    sku.is_changed, changed[#changed + 1] = true, sku
  end
end

function skus.key(sku, kind)
  return batch.prefix .. kind .. ':' .. sku.name
end

local function decode(name, text)
  local sku = RECORD.decode(text)
  sku.name, sku.level_index, sku.reserved_index = name, indexes_of(sku)
  return sku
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

-- A SKU with no units, which is not stored.
function skus.blank(name)
  return {
    name = name, quantity = 0, reserved = 0, per_buyer = 0, version = 0, last_movement = 0, lifted_at = 0,
    due = skus.NEVER, total = 0, counted_us = 0, counted_total = 0,
  }
end

function skus.create(name)
  batch.write('ZADD', batch.prefix .. 'skus', '0', name)
  loaded[name] = skus.blank(name)
  return loaded[name]
end

function skus.delete(sku)
  batch.write('UNLINK', skus.key(sku, 'sku'))
  batch.write('UNLINK', skus.key(sku, 'buyers'))
  batch.write('ZREM', batch.prefix .. 'skus', sku.name)
  refile(sku, sku.level_index, nil)
  refile(sku, sku.reserved_index, nil)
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

return skus
