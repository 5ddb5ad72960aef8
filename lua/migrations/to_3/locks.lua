-- The headers, holds and places of locks, and the events in a shard's ring. In text, `-` stands for none.

local batch = require('runtime.batch')

local RECORDS_PER_STEP, RING_SIZE, TURN = 200, 1024, 2 ^ 51
local call, pack = redis.call, cmsgpack.pack
local locks = {}

local function optional(word, none)
  return word ~= (none or '-') and word
end

local function list_of(record, fields)
  local list = {}
  for field in string.gmatch(fields, '%S+') do
    list[#list + 1] = record[field] or false
  end
  return pack(list)
end

-- Format 2 wrote a record as a MessagePack map if it had more fields than the text.
local function read_record(text)
  local writes, reads, slot, fence, deadline, ttl_ms, since, request, added, owner =
    string.match(text, '^hold (%d+) (%d+) (%S+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (.*)$')
  if writes then
    return {
      owner = optional(owner, ''), fence = fence + 0, slot = tonumber(slot), writes = writes + 0, reads = reads + 0,
      since = since + 0, deadline = deadline + 0, ttl_ms = ttl_ms + 0,
      request = optional(request), added = optional(added),
    }
  end
  local mode, turn, joined, keep_ms, kept_until, instance, its_request, label =
    string.match(text, '^place (%S+) (%d) (%d+) (%d+) (%d+) (%S+) (%S+) (.*)$')
  if mode then
    return {
      owner = optional(label, ''), mode = mode, has_turn = turn == '1', since = joined + 0, keep_ms = keep_ms + 0,
      request = optional(its_request), instance = optional(instance), kept_until = optional(kept_until + 0, 0),
    }
  end
  local ok, map = pcall(cmsgpack.unpack, text)
  return ok and type(map) == 'table' and map.id and map
end

local function upgrade_record(text)
  local record = read_record(text)
  if record and record.fence then
    return list_of(record, [[fence since deadline ttl_ms owner writes reads slot members
      request added lease_before has_claims is_seen revision records]])
  end
  return record and list_of(record, [[mode since owner priority sequence override_freeze permits member wants_history
    has_turn members never_queued request instance keep_ms kept_until]])
end

-- Format 1 left a waiter at its position when it got its turn. Those are the first whose position is above 0.
local function move_turns_ahead(name, turns)
  local queue = batch.prefix .. 'queue:' .. name
  local first = call('ZRANGEBYSCORE', queue, '0', '+inf', 'WITHSCORES', 'LIMIT', '0', turns)
  for at = 1, #first, 2 do
    local place = read_record(call('HGET', batch.prefix .. 'lock:' .. name, first[at]) or '')
    if place and place.has_turn then
      batch.write('ZADD', queue, batch.digits(first[at + 1] - TURN), first[at])
    end
  end
end

-- Adds the start of a lock's one hold to its entry in `names`, and returns that time.
local function list_with_time(name, writer)
  local hold = read_record(call('HGET', batch.prefix .. 'lock:' .. name, writer) or '')
  if hold and hold.since then
    batch.write('ZREM', batch.prefix .. 'names', name)
    batch.write('ZADD', batch.prefix .. 'names', '0', string.format('%s\n%d', name, hold.since))
    return hold.since
  end
end

local function upgrade_header(name, text)
  local holders, waiters, turns, sharers, slots, next_slot, arrivals, watched_until, due, index, writer, turn_mode =
    string.match(text, '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (%S+)$')
  if not holders then
    return nil
  elseif turns ~= '0' then
    move_turns_ahead(name, turns)
  end
  if waiters ~= '0' then
    batch.write('ZADD', batch.prefix .. 'queues', '-' .. waiters, name)
  end
  local since = waiters == '0' and optional(writer) and list_with_time(name, writer)
  return pack({
    holders + 0, waiters + 0, turns + 0, optional(turn_mode), sharers + 0, slots + 0, next_slot + 0, arrivals + 0,
    watched_until + 0, due + 0, optional(index), optional(writer), since or false,
  }), optional(writer)
end

-- Format 1 wrote events as text.
local function upgrade_event(text)
  local stamp, type, mode, fence, name, actor, owner =
    string.match(text, '^(%d+) (%S+) (%S+) (%d+)\n(.-)\n(.-)\n(.*)$')
  return stamp and pack({
    stamp = stamp + 0, type = type, mode = mode, fence = fence + 0, name = name,
    actor = optional(actor, '') or nil, owner = optional(owner, '') or nil,
  })
end

function locks.upgrade_field(key, field)
  local name = string.match(key, '^lock:(.*)$')
  local text = (name or key == 'history') and call('HGET', batch.prefix .. key, field)
  local upgraded, writer
  if not text then
    return
  elseif not name then
    upgraded = upgrade_event(text)
  elseif field == '' then
    upgraded, writer = upgrade_header(name, text)
  else
    -- The header goes first, since it reads the old places.
    locks.upgrade_field(key, '')
    upgraded = upgrade_record(text)
  end
  if upgraded then
    batch.write('HSET', batch.prefix .. key, field, upgraded)
  end
  if writer then
    locks.upgrade_field(key, writer)
  end
end

-- The sets that have the ids of a lock's shared holders and of its waiters.
local SETS = { 'fences', 'queue', 'named' }

-- Returns how many records it read, and the { set, score } to go on after, if the lock has more.
-- An id moves in these sets only when its record is written, so one that passes the cursor is up to date.
local function upgrade_lock(name, cursor)
  locks.upgrade_field('lock:' .. name, '')
  local header = cmsgpack.unpack(call('HGET', batch.prefix .. 'lock:' .. name, ''))
  local holders, waiters, writer = header[1], header[2], header[12]
  local count, after = 1, cursor.score
  for set = cursor.set or 1, (waiters > 0 or holders > 0 and not writer) and #SETS or 0 do
    local found = call('ZRANGEBYSCORE', batch.prefix .. SETS[set] .. ':' .. name, after and '(' .. after or '-inf',
      '+inf', 'WITHSCORES', 'LIMIT', '0', batch.digits(RECORDS_PER_STEP))
    for at = 1, #found, 2 do
      locks.upgrade_field('lock:' .. name, found[at])
    end
    count, after = count + #found / 2, nil
    if #found == 2 * RECORDS_PER_STEP then
      return count, { set = set, score = batch.digits(found[#found] + 0) }
    end
  end
  return count
end

-- The cursor has the name of the next lock, and how far that is.
function locks.upgrade_locks(cursor)
  local from, count = '[' .. (cursor and cursor.name or ''), 0
  local most = batch.digits(RECORDS_PER_STEP + 1)
  for _, entry in ipairs(call('ZRANGEBYLEX', batch.prefix .. 'names', from, '+', 'LIMIT', '0', most)) do
    local name = string.match(entry, '^[^\n]*')
    if count >= RECORDS_PER_STEP then
      return count, { name = name }
    end
    -- A lock that another program has damaged must not hold up the rest.
    local ok, records, rest = pcall(upgrade_lock, name, cursor and cursor.name == name and cursor or {})
    count = count + (ok and records or 1)
    if rest then
      rest.name = name
      return count, rest
    end
  end
  return count
end

function locks.upgrade_ring()
  local positions = {}
  for position = 0, RING_SIZE - 1 do
    positions[position + 1] = batch.digits(position)
  end
  batch.read('HMGET', batch.prefix .. 'history', unpack(positions))
  return 0
end

return locks
