-- The events that are always kept, whatever else happens in the store. Each kind has its own room in each shard, so
-- the pools' events, which any write key can cause, never push out the others.
--
-- audit-events  hash  stamp -> the event; each kind -> how many it has
-- audit:KIND    zset  the stamps of that kind's events

local batch = require('runtime.batch')

local digits, write = batch.digits, batch.write
local KEPT_US, MOST_EVENTS = 400 * 24 * 3600 * 1e6, 100000
-- An append drops up to this many that are too old, so that dropping keeps up with adding.
local DROPPED_PER_APPEND = '4'
local audit = {}

-- The events of the kind 'store' are about no one lock, and only the first shard has them.
local KINDS = {
  frozen = 'store', lifted = 'store', halted = 'store', resumed = 'store',
  pool_set = 'pools', pool_deleted = 'pools', evicted = 'locks', sequence_forgotten = 'locks',
}

function audit.kind_of(event)
  local is_kept = event.freeze or event.type == 'left' and event.reason == 'evicted'
  return is_kept and 'locks' or KINDS[event.type]
end

-- Whether every event of this type is kept here. An earlier release kept evictions only in the ring and the histories.
function audit.has_all(type)
  return type ~= 'evicted' and KINDS[type]
end

function audit.append(kind, stamp, record)
  local stamps, events = batch.prefix .. 'audit:' .. kind, batch.prefix .. 'audit-events'
  local count = tonumber(batch.read('HGET', events, kind) or 0)
  local too_old = digits(batch.now_us - KEPT_US)
  local old = batch.read('ZRANGEBYSCORE', stamps, '-inf', too_old, 'LIMIT', '0', DROPPED_PER_APPEND)
  old = count - #old >= MOST_EVENTS and batch.read('ZRANGE', stamps, '0', '0') or old
  if old[1] then
    write('ZREM', stamps, unpack(old))
    write('HDEL', events, unpack(old))
  end
  write('ZADD', stamps, digits(stamp), digits(stamp))
  write('HSET', events, digits(stamp), record, kind, digits(count - #old + 1))
end

-- Like `history.read`, for the events of one kind.
function audit.read(kind, before, after, most)
  after = '(' .. digits(math.max(after, batch.now_us - KEPT_US))
  local stamps = batch.read('ZREVRANGEBYSCORE', batch.prefix .. 'audit:' .. kind, '(' .. digits(before), after,
    'LIMIT', '0', digits(most))
  local records = stamps[1] and batch.read('HMGET', batch.prefix .. 'audit-events', unpack(stamps)) or {}
  return records, stamps[most] and stamps[most] + 0
end

return audit
