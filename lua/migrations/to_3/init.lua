-- From formats 1 and 2 to format 3. They are one migration, since format 2 left the records of format 1 as they were.
--
-- Those formats wrote most records as text, and format 3 writes them as MessagePack lists. The files here spell out
-- both layouts, and use no feature's code, so that a later format does not change what they do.
-- Keys are named without `batch.prefix`. A record that cannot be read is left for the features to report.

local batch = require('runtime.batch')
local latches = require('migrations.to_3.latches')
local locks = require('migrations.to_3.locks')
local stock = require('migrations.to_3.stock')

local KEYS_PER_STEP = '500'
local migration = { upgrade_field = locks.upgrade_field }

-- By the first word of a key: a function that takes the rest of the key and the old text, and returns the new.
local STRINGS = {
  latch = latches.latch, opened = latches.opened, replay = latches.replay,
  version = stock.head, sku = stock.sku, reservation = stock.reservation,
}

function migration.upgrade_string(name)
  local kind, rest = string.match(name, '^(%a+):?(.*)$')
  local text = STRINGS[kind] and redis.call('GET', batch.prefix .. name)
  local upgraded = text and STRINGS[kind](rest, text)
  if upgraded then
    batch.write('SET', batch.prefix .. name, upgraded, 'KEEPTTL')
  end
end

-- No set lists all the strings, so they are found by a scan. Its cursor means nothing to another server process.
local function upgrade_strings(cursor)
  local epoch = batch.losses and batch.losses.record.epoch or 0
  local pattern = string.gsub(batch.prefix, '.', '\\%0') .. '*'
  local from = cursor and cursor.epoch == epoch and cursor.from or '0'
  local found = redis.call('SCAN', from, 'MATCH', pattern, 'COUNT', KEYS_PER_STEP, 'TYPE', 'string')
  for _, key in ipairs(found[2]) do
    migration.upgrade_string(string.sub(key, #batch.prefix + 1))
  end
  return #found[2], found[1] ~= '0' and { epoch = epoch, from = found[1] } or nil
end

migration.stages = { locks.upgrade_locks, locks.upgrade_ring, upgrade_strings, stock.upgrade_ledger }

return migration
