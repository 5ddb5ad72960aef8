#!lua flags=allow-oom
-- Reads one shard's events, newest first: from its ring, and below that from the names' histories.
--
-- Arguments: prefixes, types (empty for all), before and after (stamps), limit; optional: name, max_age_ms
-- Answers: ok = { events, stopped_at, complete_after }
--   stopped_at      the oldest stamp that it looked at, if there may be more below that
--   complete_after  no event after this stamp has been dropped

local batch = require('runtime.batch')
local has_prefix = require('runtime.has_prefix')
local history = require('lock.lib.history')
local ring = require('lock.lib.ring')

-- The least that a call with a filter reads from the histories.
local SEARCHED = 250
local STRETCH = 32

local function is_wanted(call, event)
  local has_type = #call.types == 0
  for _, type in ipairs(call.types) do
    has_type = has_type or type == event.type
  end
  return has_type and has_prefix(event.name, call.prefixes) and (not call.name or call.name == event.name)
end

local function has_any(record, texts)
  for _, text in ipairs(texts) do
    if string.find(record, text, 1, true) then
      return true
    end
  end
  return not texts[1]
end

-- Adds the event to the page if it is wanted. Returns true if no older event is needed.
local function offer(page, call, record)
  -- Looking for the text in a record costs far less than unpacking it.
  if not (has_any(record, call.name and { call.name } or call.prefixes) and has_any(record, call.types)) then
    return false
  end
  local event = cmsgpack.unpack(record)
  if event.stamp > call.after and event.stamp < call.before and is_wanted(call, event) then
    page.events[#page.events + 1] = event
    page.stopped_at = #page.events == call.limit and event.stamp or nil
  end
  return page.stopped_at or event.stamp <= call.after
end

-- Passes over a stretch that is too new as a whole. Returns true if no older event is needed.
local function offer_stretch(page, call, records, first, last)
  local oldest = cmsgpack.unpack(records[first]).stamp
  for index = last, oldest < call.before and first or last + 1, -1 do
    if offer(page, call, records[index]) then
      return true
    end
  end
  return oldest <= call.after
end

-- Reads as much as fills the page without a filter, and then the rest. Returns true if no older event is needed.
local function read_ring(page, call, first, last)
  local middle = math.max(first, last - call.limit + 1)
  for _, part in ipairs({ { middle, last }, { first, middle - 1 } }) do
    local records = ring.records(part[1], part[2])
    for newest = #records, 1, -STRETCH do
      if offer_stretch(page, call, records, math.max(1, newest - STRETCH + 1), newest) then
        return true
      end
    end
  end
end

local function read_history(page, call, before)
  local is_filtered = call.types[1] or not call.name and call.prefixes[1] ~= ''
  local most = math.max(call.limit - #page.events, is_filtered and SEARCHED or 1)
  local records, stopped_at = history.read(call.name, before, call.after, most)
  for _, record in ipairs(records) do
    if offer(page, call, record) then
      return
    end
  end
  page.stopped_at = stopped_at
end

return batch.serve(function(call)
  call.after = math.max(call.after, call.max_age_ms and batch.now_us - call.max_age_ms * 1000 or 0)
  local count = ring.head().count
  local first, page = math.max(0, count - ring.SIZE), { events = {}, complete_after = 0 }
  if first == 0 then
    read_ring(page, call, first, count - 1)
    return { ok = page }
  end
  local oldest = ring.read(first, first)[1].stamp
  local settings = call.name and history.find(call.name)
  page.complete_after = math.min(oldest, settings and settings.complete_after or oldest)
  if not (call.before > oldest and read_ring(page, call, first, count - 1)) then
    read_history(page, call, math.min(call.before, oldest))
  end
  return { ok = page }
end)
