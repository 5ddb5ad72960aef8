#!lua flags=allow-oom
-- Adds up a part of one shard's locks.
--
-- Arguments: after, prefixes
-- Answers: ok = { found = totals, stopped_at }; `stopped_at` is the `after` of the next call, if one is needed

local batch = require('runtime.batch')
local order = require('lock.lib.order')
local scan = require('lock.lib.scan')
local state = require('lock.lib.state')

local function add(totals, name)
  totals.locks = totals.locks + 1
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

return batch.serve(function(call)
  local totals = {
    locks = 0, held = 0, awaited = 0, holders = 0, waiters = 0, oldest_hold_ms = 0, oldest_wait_ms = 0,
    now = batch.now_ms,
  }
  local stopped_at = scan.names(call, function(name)
    add(totals, name)
  end)
  return { ok = { found = totals, stopped_at = stopped_at } }
end)
