#!lua flags=allow-oom
-- A shard's upkeep: drops the waiters of dead instances, and ends what has run out unobserved.
--
-- Arguments: duty
--   waiters  keep this instance's waiters alive, report their marks, and tend the awaited locks
--   sweep    tend every lock
-- Answers: ok, 1 if work is left

local batch = require('lib.batch')
local parking = require('lib.parking')
local queue = require('lib.queue')
local state = require('lib.state')
local transition = require('lib.transition')

local BROKEN_LOCK_PAUSE_MS = 60000

local function overdue(set)
  local most = batch.digits(math.max(0, math.ceil(batch.budget / 4)))
  return batch.read('ZRANGEBYSCORE', batch.area .. set, '0', batch.now, 'LIMIT', '0', most)
end

local function report(word, lowest, highest)
  local lot = parking.lot(batch.instance)
  for _, entry in ipairs(batch.read('ZRANGEBYSCORE', lot, lowest, highest, 'LIMIT', '0', '200')) do
    batch.notify(batch.instance, word .. entry)
  end
end

local function drop(lock, place, request)
  if place and not place.is_hold and place.request == request then
    queue.step_out(lock, place, place.keep_ms)
  end
end

local function drop_waiters_of(instance)
  local lot = parking.lot(instance)
  while batch.budget > 0 do
    local entry = batch.read('ZRANGE', lot, '0', '0')[1]
    if not entry then
      return batch.write('ZREM', batch.area .. 'instances', instance)
    end
    local request, id, name = string.match(entry, '^(%S+) (%S+) (.*)$')
    batch.budget = batch.budget - 4
    pcall(transition, name, id, drop, request)
    batch.write('ZREM', lot, entry)
  end
end

local function is_filed_as_due(lock, _, set)
  return lock.index == set and lock.filed_due <= batch.now_ms
end

-- For a lock whose hash was deleted by hand: saving files it afresh, or removes what is left.
local function refile(lock)
  if not lock.header then
    state.clear(lock, 'leases', 'fences', 'slots', 'queue', 'kept')
  end
  lock.header, lock.index = lock.header or '', nil
end

local function tend_locks(set)
  for _, name in ipairs(overdue(set)) do
    batch.budget = batch.budget - 4
    local ok, was_due = pcall(transition, name, '-', is_filed_as_due, set)
    if not ok then
      -- One broken lock must not block the sweep of the others.
      batch.write('ZADD', batch.area .. set, batch.digits(batch.now_ms + BROKEN_LOCK_PAUSE_MS), name)
    elseif not was_due then
      batch.write('ZREM', batch.area .. set, name)
      transition(name, '-', refile)
    end
  end
end

return batch.serve(function(duty)
  if duty == 'waiters' then
    parking.beat()
    report('marked ', parking.TURN, parking.SUPERSEDED)
    report('occupied ', parking.OCCUPIED, parking.OCCUPIED)
  end
  for _, instance in ipairs(overdue('instances')) do
    drop_waiters_of(instance)
  end
  tend_locks('awaited')
  if duty == 'sweep' then
    tend_locks('due')
  end
  return { 'ok', batch.budget <= 0 and 1 or 0 }
end)
