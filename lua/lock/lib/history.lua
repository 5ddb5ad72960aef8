-- The events of names that were acquired with `history`. No other name can push them out.
--
-- history-names   hash  name -> { keep_ms, claims, count, complete_after }; no event after that stamp is missing
-- history-events  hash  stamp -> the event
-- history-stamps  zset  the stamps of all those events
-- history:NAME    zset  the stamps of one name's
-- history-due     zset  name -> when its oldest event is to go

local batch = require('runtime.batch')
local claims = require('lock.lib.claims')
local names = require('lock.lib.names')
local ring = require('lock.lib.ring')

local digits, write = batch.digits, batch.write
local MOST_EVENTS = 10000
local history = {}

local function key(kind)
  return batch.prefix .. 'history-' .. kind
end

-- The set of one name's stamps, or without `name` of the whole shard's.
local function stamps_key(name)
  return name and batch.prefix .. 'history:' .. name or key('stamps')
end

local function count_histories(change)
  local head = ring.head()
  head.histories = math.max(0, head.histories + change)
  ring.save('histories', digits(head.histories))
end

function history.save(name, settings)
  write('HSET', key('names'), name, cmsgpack.pack(settings))
end

local function remove(name, settings, stamps)
  write('ZREM', stamps_key(name), unpack(stamps))
  write('ZREM', stamps_key(), unpack(stamps))
  write('HDEL', key('events'), unpack(stamps))
  settings.count, settings.complete_after = settings.count - #stamps, stamps[#stamps] + 0
end

function history.find(name)
  local record = batch.read('HGET', key('names'), name)
  return record and cmsgpack.unpack(record)
end

function history.append(name, settings, stamp, record)
  stamp = digits(stamp)
  write('HSET', key('events'), stamp, record)
  write('ZADD', stamps_key(name), stamp, stamp)
  write('ZADD', stamps_key(), stamp, stamp)
  settings.count = settings.count + 1
  if settings.count > MOST_EVENTS then
    remove(name, settings, batch.read('ZRANGE', stamps_key(name), '0', '0'))
  end
  history.save(name, settings)
end

-- Reads up to `most` events between two stamps, newest first: those of `name`, or without it of the whole shard.
-- Returns their records, and the stamp of the last if there may be more.
function history.read(name, before, after, most)
  local stamps = batch.read('ZREVRANGEBYSCORE', stamps_key(name), '(' .. digits(before), '(' .. digits(after),
    'LIMIT', '0', digits(most))
  return #stamps > 0 and batch.read('HMGET', key('events'), unpack(stamps)) or {}, stamps[most] and stamps[most] + 0
end

-- Starts the history of a name, and returns its settings for the caller to save.
function history.start(name, keep_ms)
  write('ZADD', key('due'), digits(batch.now_ms + keep_ms), name)
  count_histories(1)
  return { keep_ms = 0, count = 0, complete_after = ring.head().stamp }
end

function history.mark_due(name)
  write('ZADD', key('due'), digits(batch.now_ms), name)
end

-- Drops the old events of one name. If it is to keep nothing, they all go, and the history with them.
function history.expire(name, settings)
  local keep_ms = claims.highest(settings.claims or {}, settings.keep_ms)
  local newest_to_go = keep_ms > 0 and digits((batch.now_ms - keep_ms + 1) * 1000 - 1) or '+inf'
  local most = digits(math.max(batch.budget, 4))
  local old = batch.read('ZRANGEBYSCORE', stamps_key(name), '0', newest_to_go, 'LIMIT', '0', most)
  batch.budget = batch.budget - #old - 4
  if #old > 0 then
    remove(name, settings, old)
  end
  local oldest = batch.read('ZRANGE', stamps_key(name), '0', '0')[1]
  -- While the lock is held or awaited, more events are to come.
  if oldest or keep_ms > 0 and names.find(name)[1] then
    write('ZADD', key('due'), digits((oldest and math.floor(oldest / 1000) or batch.now_ms) + keep_ms), name)
    return history.save(name, settings)
  end
  write('ZREM', key('due'), name)
  write('HDEL', key('names'), name)
  count_histories(-1)
end

-- Drops the events that have been kept for long enough, as far as the budget goes.
function history.sweep()
  if ring.head().histories == 0 then
    return
  end
  for _, name in ipairs(batch.read('ZRANGEBYSCORE', key('due'), '0', digits(batch.now_ms), 'LIMIT', '0', '100')) do
    if batch.budget > 0 then
      history.expire(name, history.find(name) or { keep_ms = 0, count = 0 })
    end
  end
end

return history
