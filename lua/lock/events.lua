#!lua flags=allow-oom
-- Reads one shard's events, newest first: from its ring, and below that from the names' histories and the audit log.
--
-- Arguments: those of `lib/filter.lua`, before and after (stamps), limit
-- Optional:  max_age_ms, min_age_ms
--   only_freezes  the name is of another shard, and only the freezes that covered it are here
-- Answers: ok = { events, stopped_at, complete_after }
--   stopped_at      the oldest stamp that it looked at, if there may be more below that
--   complete_after  no event after this stamp has been dropped

local audit = require('lock.lib.audit')
local batch = require('runtime.batch')
local filter = require('lock.lib.filter')
local history = require('lock.lib.history')
local ring = require('lock.lib.ring')

-- How many events a call with a filter looks at in each place. One name is looked for in one shard alone.
local SEARCHED, SEARCHED_FOR_NAME = 200, 1024
local PROBE_EVERY = 32

local function most_to_read(call)
  return math.max(call.limit, call.name and SEARCHED_FOR_NAME or filter.is_narrow(call) and SEARCHED or 0)
end

-- Adds the event to the page if it is wanted. Returns true if no older event is needed.
local function offer(page, call, record)
  if not filter.may_pass(call, record) then
    return false
  end
  local event = cmsgpack.unpack(record)
  if event.stamp > call.after and event.stamp < call.before and filter.passes(call, event) then
    page.events[#page.events + 1] = event
    page.stopped_at = #page.events == call.limit and event.stamp or nil
  end
  return page.stopped_at or event.stamp <= call.after
end

-- Returns a number in the ring that is at most PROBE_EVERY past that of the newest event before `call.before`.
local function find_start(call, first, last)
  for index, event in ipairs(ring.read(first, last, PROBE_EVERY)) do
    if event.stamp >= call.before then
      return first + (index - 1) * PROBE_EVERY
    end
  end
  return last
end

-- Returns true unless the page is to go on below the ring.
local function read_ring(page, call, first, last)
  local most = most_to_read(call)
  if call.before <= ring.head().stamp then
    last, most = find_start(call, first, last), most + PROBE_EVERY
  end
  local records = ring.records(math.max(first, last - most + 1), last)
  for index = #records, 1, -1 do
    if offer(page, call, records[index]) then
      return true
    end
  end
  local oldest = records[1] and cmsgpack.unpack(records[1]).stamp or 0
  page.stopped_at = oldest > call.after and last - #records >= first and oldest or nil
  return page.stopped_at or oldest <= call.after
end

-- Returns a page from `read`, which is `history.read` or `audit.read`.
local function read_older(call, before, read, name_or_kind)
  local page = { events = {} }
  local records, stopped_at = read(name_or_kind, before, call.after, most_to_read(call))
  for _, record in ipairs(records) do
    if offer(page, call, record) then
      return page
    end
  end
  page.stopped_at = stopped_at
  return page
end

-- Adds the events of `parts`, which may overlap, down to the newest point at which one of them stopped.
local function merge(page, parts, limit)
  local older, is_seen = {}, {}
  for _, part in ipairs(parts) do
    page.stopped_at = part.stopped_at and math.max(part.stopped_at, page.stopped_at or 0) or page.stopped_at
    for _, event in ipairs(part.events) do
      older[#older + 1], is_seen[event.stamp] = not is_seen[event.stamp] and event or nil, true
    end
  end
  table.sort(older, function(a, b) return a.stamp > b.stamp end)
  for _, event in ipairs(older) do
    if event.stamp >= (page.stopped_at or 0) then
      page.events[#page.events + 1] = event
      page.stopped_at = #page.events == limit and event.stamp or page.stopped_at
    end
  end
end

local function is_all_in_audit(call)
  for _, type in ipairs(call.types) do
    if not audit.has_all(type) then
      return call.only_freezes
    end
  end
  return call.only_freezes or call.types[1]
end

local function read_audit(call, before)
  local parts = {}
  for index, kind in ipairs(call.only_freezes and { 'store' } or { 'store', 'locks', 'pools' }) do
    parts[index] = read_older(call, before, audit.read, kind)
  end
  return parts
end

return batch.serve(function(call)
  call.after = math.max(call.after, call.max_age_ms and batch.now_us - call.max_age_ms * 1000 or 0)
  call.before = math.min(call.before, call.min_age_ms and batch.now_us - call.min_age_ms * 1000 or math.huge)
  local count = ring.head().count
  local first, page = math.max(0, count - ring.SIZE), { events = {}, complete_after = 0 }
  if is_all_in_audit(call) then
    merge(page, read_audit(call, call.before), call.limit)
    return { ok = page }
  elseif first == 0 then
    read_ring(page, call, first, count - 1)
    return { ok = page }
  end
  local oldest = ring.read(first, first)[1].stamp
  local settings = call.name and history.find(call.name)
  page.complete_after = math.min(oldest, settings and settings.complete_after or oldest)
  if not (call.before > oldest and read_ring(page, call, first, count - 1)) then
    local before = math.min(call.before, oldest)
    local parts = read_audit(call, before)
    parts[#parts + 1] = read_older(call, before, history.read, call.name)
    merge(page, parts, call.limit)
  end
  return { ok = page }
end)
