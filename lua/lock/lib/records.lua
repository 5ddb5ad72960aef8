-- The records of a lock: its header, and a hold or a place for each token.

local codec = require('runtime.codec')

local records = { NEVER = 2 ^ 52 }

records.header = codec.define('its header', {
  'holders', 'waiters',
  -- How many waiters have their turn, and in which mode. Room is kept for them.
  'turns', 'turn_mode',
  -- Shared holders and waiters, who all agree on `slots` (0 for no limit).
  'sharers', 'slots', 'next_slot',
  -- How many places have been made. It numbers them.
  'arrivals',
  -- Until this time, the end of each hold is announced.
  'watched_until',
  -- No lease or kept place ends before `due`. The shard's set `index` has the lock under that time.
  'due', 'index',
  -- The id of the exclusive holder.
  'writer',
  -- See `names.lua`.
  'listed_since',
}, {
  'name', 'key', 'stored_header', 'stored_due', 'stored_waiters', 'granted_at', 'has_backlog',
  'pool', 'member_set', 'members', 'has_changed_members',
})

records.hold = codec.define('a hold', {
  'fence', 'since', 'deadline', 'ttl_ms', 'owner',
  -- How many times the token has entered in each mode, and what it has as a shared holder.
  'writes', 'reads', 'slot', 'members',
  -- See `undo.lua`.
  'request', 'added', 'lease_before', 'has_claims', 'is_seen',
  -- See `lua/redlock/lib/reentries.lua`.
  'generation', 'included',
}, { 'id' })

records.place = codec.define('a place', {
  'mode', 'since', 'owner', 'priority', 'sequence', 'override_freeze', 'permits', 'member', 'wants_history',
  -- A turn in a pool reserves members. A place that began with its turn has never queued.
  'has_turn', 'members', 'never_queued',
  -- The request that waits here, and its instance. When it ends, the place is kept for `keep_ms`.
  'request', 'instance', 'keep_ms', 'kept_until',
}, { 'id' })

function records.free_lock()
  return {
    holders = 0, waiters = 0, turns = 0, sharers = 0, slots = 0, next_slot = 0, arrivals = 0, watched_until = 0,
    due = records.NEVER,
  }
end

-- Returns the header and the hold of a lock that has just been granted to its one exclusive holder. Most acquires
-- write these, so they are spelled out in the order of the lists above, which is faster than going by name.
function records.encode_new_lock(hold)
  local header = { 1, 0, 0, false, 0, 0, 0, 0, 0, hold.deadline, 'due', hold.id, hold.since }
  return cmsgpack.pack(header), cmsgpack.pack({
    hold.fence, hold.since, hold.deadline, hold.ttl_ms, hold.owner or false, 1, 0, false, false,
    hold.request, hold.added, false, hold.has_claims or false,
  })
end

-- Returns a hold, or nil and a place. Only a hold starts with a number.
function records.read(id, text)
  local list = codec.unpack(text, 'a record')
  local is_hold = type(codec.expect(list[1], 'a record')) == 'number'
  local record = records[is_hold and 'hold' or 'place'].from_list(list)
  record.id = id
  return is_hold and record or nil, not is_hold and record or nil
end

return records
