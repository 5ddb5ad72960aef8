-- Turns a lock's header, holds and places into text and back. `-` stands for none, and the owner comes last.
-- A record that has more fields than its text can hold is stored as MessagePack.

local damage = require('lock.lib.damage')

local format, match = string.format, string.match
local HEADER = '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (%S+)$'
local HOLD = '^hold (%d+) (%d+) (%S+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (.*)$'
local PLACE = '^place (%S+) (%d) (%d+) (%d+) (%d+) (%S+) (%S+) (.*)$'

local records = { NEVER = 2 ^ 52 }
local FREE = '0 0 0 0 0 0 0 0 4503599627370496 - - -'

local function optional(word, none)
  return word ~= (none or '-') and word or nil
end

function records.unpack(record, what)
  local ok, fields = pcall(cmsgpack.unpack, record)
  return damage.unless(ok and type(fields) == 'table' and fields, what)
end

-- A lock without a header is free.
function records.read_header(header)
  local holders, waiters, turns, sharers, slots, next_slot, arrivals, watched_until, due, index, writer, turn_mode =
    match(header or FREE, HEADER)
  damage.unless(holders, 'its header')
  return {
    holders = holders + 0, waiters = waiters + 0,
    -- The id of the exclusive holder.
    writer = optional(writer),
    -- How many waiters have their turn, and in which mode. Room is kept for them.
    turns = turns + 0, turn_mode = optional(turn_mode),
    -- Shared holders and waiters, who all agree on `slots` (0 for no limit).
    sharers = sharers + 0, slots = slots + 0, next_slot = next_slot + 0,
    -- How many places have been made. It numbers them.
    arrivals = arrivals + 0,
    -- Until this time, the end of each hold is announced.
    watched_until = watched_until + 0,
    -- No lease or kept place ends before `due`. The shard's set `index` has the lock under that time.
    due = due + 0, index = optional(index),
  }
end

function records.header(lock)
  return format('%d %d %d %d %d %d %d %d %d %s %s %s', lock.holders, lock.waiters, lock.turns, lock.sharers, lock.slots,
    lock.next_slot, lock.arrivals, lock.watched_until, lock.due, lock.index, lock.writer or '-', lock.turn_mode or '-')
end

-- Returns a hold, or nil and a place.
function records.read(id, record)
  -- No text record starts with a byte this high.
  if (string.byte(damage.unless(record, 'a record')) or 0) >= 0x80 then
    local fields = records.unpack(record, 'a record')
    damage.unless(fields.id == id, 'a record')
    return fields.fence and fields, not fields.fence and fields or nil
  end
  local writes, reads, slot, fence, deadline, ttl_ms, since, request, added, owner = match(record, HOLD)
  if writes then
    return {
      id = id, owner = optional(owner, ''), fence = fence + 0, slot = tonumber(slot),
      -- How many times the token has entered in each mode.
      writes = writes + 0, reads = reads + 0,
      since = since + 0, deadline = deadline + 0, ttl_ms = ttl_ms + 0,
      -- This request may still undo what it added: the 'grant', one 'exclusive' or 'shared' count, or more 'lease'.
      request = optional(request), added = optional(added),
    }
  end
  local mode, turn, joined, keep_ms, kept_until, instance, waiting_request, label = match(record, PLACE)
  damage.unless(mode, 'a record')
  return nil, {
    id = id, owner = optional(label, ''), mode = mode, has_turn = turn == '1', since = joined + 0,
    -- The request that waits here, and its instance. When it ends, the place is kept for `keep_ms`.
    request = optional(waiting_request), instance = optional(instance), keep_ms = keep_ms + 0,
    kept_until = optional(kept_until + 0, 0),
  }
end

-- The owner is joined on, since `%s` would cut it at a zero byte.
function records.hold(hold)
  if hold.is_seen or hold.members or hold.revision or hold.has_claims or hold.lease_before then
    return cmsgpack.pack(hold)
  end
  return format('hold %d %d %s %d %d %d %d %s %s ', hold.writes, hold.reads, hold.slot or '-', hold.fence,
    hold.deadline, hold.ttl_ms, hold.since, hold.request or '-', hold.added or '-') .. (hold.owner or '')
end

function records.place(place)
  if place.priority or place.sequence or place.override_freeze or place.permits or place.member
    or place.never_queued or place.wants_history then
    return cmsgpack.pack(place)
  end
  return format('place %s %d %d %d %d %s %s ', place.mode, place.has_turn and 1 or 0, place.since, place.keep_ms,
    place.kept_until or 0, place.instance or '-', place.request or '-') .. (place.owner or '')
end

-- What `header` gives for a lock that has this exclusive holder and nothing else.
function records.sole_holder_header(id, deadline_digits)
  return '1 0 0 0 0 0 0 0 ' .. deadline_digits .. ' due ' .. id .. ' -'
end

return records
