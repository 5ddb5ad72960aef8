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

local CHUNK, MOST_FROM_HISTORY = 128, 1000

local function is_wanted(call, event)
  local has_type = #call.types == 0
  for _, type in ipairs(call.types) do
    has_type = has_type or type == event.type
  end
  return has_type and has_prefix(event.name, call.prefixes) and (not call.name or call.name == event.name)
end

-- Adds the event to the page if it is wanted. Returns true when the page is full.
local function offer(page, call, event)
  if event.stamp < call.before and is_wanted(call, event) then
    page.events[#page.events + 1] = event
    page.stopped_at = #page.events == call.limit and event.stamp or nil
  end
  return page.stopped_at
end

-- Returns true if no older event is needed.
local function read_ring(page, call, first, last)
  for newest = last, first, -CHUNK do
    local events = ring.read(math.max(first, newest - CHUNK + 1), newest)
    for index = #events, 1, -1 do
      if events[index].stamp <= call.after or offer(page, call, events[index]) then
        return true
      end
    end
  end
end

local function read_history(page, call, before)
  local events = history.read(call.name, before, call.after, MOST_FROM_HISTORY)
  for _, event in ipairs(events) do
    if offer(page, call, event) then
      return
    end
  end
  page.stopped_at = #events == MOST_FROM_HISTORY and events[#events].stamp or nil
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
