-- The text of a lock's header, holds and places. `-` stands for none, and free text comes last.

local format, match = string.format, string.match
local HEADER = '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (%S+)$'
local HOLD = '^hold (%d+) (%d+) (%S+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (.*)$'
local PLACE = '^place (%S+) (%d) (%d+) (%d+) (%d+) (%S+) (%S+) (.*)$'

local records = { NEVER = 2 ^ 52 }

function records.read_header(name, key, header)
  local holders, waiters, turns, sharers, slots, next_slot, arrivals, watched_until = 0, 0, 0, 0, 0, 0, 0, 0
  local due, index, writer, turn_mode = records.NEVER, nil, '-', '-'
  if header then
    holders, waiters, turns, sharers, slots, next_slot, arrivals, watched_until, due, index, writer, turn_mode =
      match(header, HEADER)
  end
  due = due + 0
  return {
    name = name, key = key, header = header, index = index, filed_due = due, due = due,
    holders = holders + 0, waiters = waiters + 0, arrivals = arrivals + 0, watched_until = watched_until + 0,
    -- The id of the exclusive holder.
    writer = writer,
    -- The first `turns` waiters may enter, in `turn_mode`, and room is kept for them.
    turns = turns + 0, turn_mode = turn_mode,
    -- Shared holders and waiters, who all agree on `slots` (0 for no limit).
    sharers = sharers + 0, slots = slots + 0, next_slot = next_slot + 0,
  }
end

function records.header(lock, index)
  return format('%d %d %d %d %d %d %d %d %d ', lock.holders, lock.waiters, lock.turns, lock.sharers, lock.slots,
    lock.next_slot, lock.arrivals, lock.watched_until, lock.due) .. index .. ' ' .. lock.writer .. ' ' .. lock.turn_mode
end

-- A hold's `request` may still undo what it `added`: a 'grant', or a count in either mode.
function records.read_party(id, record)
  local writes, reads, slot, fence, deadline, ttl, since, request, added, owner = match(record, HOLD)
  if writes then
    return {
      is_hold = true, id = id, writes = writes + 0, reads = reads + 0, slot = slot,
      fence = fence + 0, deadline = deadline + 0, ttl = ttl + 0, since = since + 0,
      request = request, added = added, owner = owner, record = record,
    }
  end
  local mode, turn, arrived, keep_ms, kept_until, instance, parked, label = match(record, PLACE)
  return {
    id = id, mode = mode, has_turn = turn == '1', since = arrived + 0, keep_ms = keep_ms + 0,
    kept_until = kept_until + 0, instance = instance, request = parked, owner = label,
  }
end

function records.hold(hold)
  return format('hold %d %d %s %d %d %d %d ', hold.writes, hold.reads, hold.slot, hold.fence, hold.deadline,
    hold.ttl, hold.since) .. hold.request .. ' ' .. hold.added .. ' ' .. hold.owner
end

function records.place(place)
  return format('place %s %d %d %d %d ', place.mode, place.has_turn and 1 or 0, place.since, place.keep_ms,
    place.kept_until) .. place.instance .. ' ' .. place.request .. ' ' .. place.owner
end

-- What `header` and `hold` give for a new lock and its exclusive holder. All arguments are text.
function records.sole_holder(id, fence, deadline, ttl, since, request, owner)
  return '1 0 0 0 0 0 0 0 ' .. deadline .. ' due ' .. id .. ' -',
    'hold 1 0 - ' .. fence .. ' ' .. deadline .. ' ' .. ttl .. ' ' .. since .. ' ' .. request .. ' grant ' .. owner
end

return records
