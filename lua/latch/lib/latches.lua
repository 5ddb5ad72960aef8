-- How a latch is stored. The strings expire by themselves, and `sweep.lua` empties the sets.
--
-- latch:NAME      string  a record, whose id tells apart latches of one name
-- party:ID:PARTY  string  a party that has counted down
-- opened:NAME     string  an open latch that was deleted, for waiters that have yet to see it
-- latch-names     set     the shard's latches by name, for the list
-- latch-due       set     the same by deadline

local batch = require('runtime.batch')
local codec = require('runtime.codec')
local idempotency = require('runtime.idempotency')

local RECORD = codec.define('the latch', { 'remaining', 'count', 'deadline', 'id' }, { 'name' })
local latches = {}

local function parse(name, text)
  local latch = text and RECORD.decode(text)
  if latch and latch.deadline > batch.now_ms then
    latch.name = name
    return latch
  end
end

-- `kind` is 'latch' or 'opened'.
function latches.load(kind, name)
  return parse(name, batch.read('GET', batch.prefix .. kind .. ':' .. name))
end

-- The latch of each name, or false where there is none.
function latches.load_all(names)
  local keys, found = {}, {}
  for index, name in ipairs(names) do
    keys[index] = batch.prefix .. 'latch:' .. name
  end
  for index, record in ipairs(#keys > 0 and batch.read('MGET', unpack(keys)) or {}) do
    found[index] = parse(names[index], record) or false
  end
  return found
end

function latches.list(latch)
  batch.write('ZADD', batch.prefix .. 'latch-names', '0', latch.name)
  batch.write('ZADD', batch.prefix .. 'latch-due', batch.digits(latch.deadline), latch.name)
end

function latches.unlist(name)
  batch.write('ZREM', batch.prefix .. 'latch-names', name)
  batch.write('ZREM', batch.prefix .. 'latch-due', name)
end

function latches.save(kind, latch)
  local key = batch.prefix .. kind .. ':' .. latch.name
  batch.write('SET', key, RECORD.encode(latch), 'PXAT', batch.digits(latch.deadline))
end

function latches.view(latch)
  return latch and { id = latch.id, remaining = latch.remaining, deadline_ms = latch.deadline }
end

-- Answers with the latch's view, and keeps that for repeats. Only a create gives `is_new`.
function latches.succeed(key, latch, is_new)
  local view = latches.view(latch)
  local flag = is_new == nil and '' or is_new and '1 ' or '0 '
  local ttl_ms = latch.deadline - batch.now_ms
  idempotency.save(key, flag .. string.format('%d %d %s@%d', latch.remaining, ttl_ms, latch.id, latch.deadline))
  view.is_new = is_new
  return { ok = view }
end

function latches.replay(result)
  local flag, remaining, id, deadline = string.match(result, '^(.-)(%d+) %d+ (%x+)@(%d+)$')
  return { replayed = { id = id, remaining = remaining + 0, deadline_ms = deadline + 0, is_new = flag == '1 ' } }
end

return latches
