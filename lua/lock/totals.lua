#!lua flags=allow-oom
-- Adds up a part of one shard's locks.
--
-- Arguments: after, prefixes
-- Answers: ok = { found = totals, stopped_at }; `stopped_at` is the `after` of the next call, if one is needed

local batch = require('runtime.batch')
local names = require('lock.lib.names')
local order = require('lock.lib.order')
local scan = require('lock.lib.scan')
local state = require('lock.lib.state')

local ENTRIES_PER_CALL = 4000

local function add(totals, name)
  scan.note_work()
  local lock = state.load(name)
  for _, hold in ipairs(scan.holds(lock, 1)) do
    totals.held, totals.holders = totals.held + 1, totals.holders + lock.holders
    totals.oldest_hold_ms = math.max(totals.oldest_hold_ms, batch.now_ms - hold.since)
  end
  if lock.waiters > 0 then
    totals.awaited, totals.waiters = totals.awaited + 1, totals.waiters + lock.waiters
    for _, place in ipairs(scan.records(lock, order.first_of_each_priority(lock))) do
      totals.oldest_wait_ms = math.max(totals.oldest_wait_ms, batch.now_ms - place.since)
    end
  end
end

-- The entry of a lock that was deleted by hand, and then taken again, would otherwise stay the oldest for ever.
local function is_left_over(entry)
  local is_readable, lock = pcall(state.load, names.name_of(entry))
  return is_readable and names.entry(lock.name, lock.listed_since) ~= entry
end

return batch.serve(function(call)
  local totals = { held = 0, awaited = 0, holders = 0, waiters = 0, oldest_hold_ms = 0, oldest_wait_ms = 0 }
  local entries, earliest, oldest = names.page(call, ENTRIES_PER_CALL), math.huge, nil
  totals.now, totals.locks = batch.now_ms, scan.visit(entries, function(entry)
    local since = names.since_of(entry)
    if not since then
      return add(totals, entry)
    elseif since < earliest then
      earliest, oldest = since, entry
    end
    totals.held, totals.holders = totals.held + 1, totals.holders + 1
  end)
  if oldest and is_left_over(oldest) then
    batch.write('ZREM', batch.prefix .. 'names', oldest)
    return 'again'
  end
  totals.oldest_hold_ms = math.max(totals.oldest_hold_ms, batch.now_ms - earliest)
  return { ok = { found = totals, stopped_at = scan.stopped_at(entries, totals.locks, ENTRIES_PER_CALL) } }
end)
