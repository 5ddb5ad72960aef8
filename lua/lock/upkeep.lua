#!lua flags=allow-oom
-- Keeps up one shard: drops the waiters of dead instances, and ends the leases that nobody has looked at.
--
-- Arguments: duty
--   'waiters'  send this instance's heartbeat, report on its requests, and visit the due locks that have waiters
--   'sweep'    visit every due lock
-- Answers: ok = { has_more, to_wake, with_turn }; the last two list requests of this instance

local batch = require('runtime.batch')
local freezes = require('lock.lib.freezes')
local history = require('lock.lib.history')
local indexes = require('lock.lib.indexes')
local instances = require('lock.lib.instances')
local queue = require('lock.lib.queue')
local transition = require('lock.lib.transition')

local FAILED_PAUSE_MS = 60000
local MOST_REPORTED = '200'

local function affordable()
  return batch.digits(math.max(0, math.ceil(batch.budget / 4)))
end

local function overdue(set)
  return batch.read('ZRANGEBYSCORE', batch.prefix .. set, '0', batch.digits(batch.now_ms), 'LIMIT', '0', affordable())
end

local function on_damage()
  return 'damaged'
end

-- Makes a transition, and returns whether it worked, and its answer. One lock that fails must not block the others.
local function try_transition(call, step)
  local ok, answer = pcall(transition, call, step, on_damage)
  if not ok then
    local why = type(answer) == 'table' and answer.err or tostring(answer)
    batch.notify(batch.instance, 'lock_failed', { name = call.name, why = why })
  end
  -- The transition has reported any damage.
  return ok and answer ~= 'damaged', answer
end

local function drop_waiter(call, lock, _, place)
  if place and place.request == call.request then
    queue.leave(lock, place, place.keep_ms, 'dropped')
  end
end

local function drop_waiters_of(instance)
  while batch.budget > 0 do
    local request = instances.requests(instance, 'waiting', nil, '1')[1]
    if not request then
      return batch.write('ZREM', batch.prefix .. 'instances', instance)
    end
    batch.budget = batch.budget - 4
    try_transition(request, drop_waiter)
    instances.forget(request.name, request)
  end
end

local function matches_index(call, lock)
  return lock.index == call.index and lock.stored_due <= batch.now_ms
end

-- Repairs the indexes of a lock whose hash was deleted by hand. One that exists is filed afresh when it is saved.
local function reindex(_, lock)
  if not lock.stored_header then
    indexes.erase(lock.name)
  end
  lock.index = nil
end

local function visit_due_locks(index)
  for _, name in ipairs(overdue(index)) do
    batch.budget = batch.budget - 4
    local ok, matches = try_transition({ name = name, index = index }, matches_index)
    if not ok then
      batch.write('ZADD', batch.prefix .. index, batch.digits(batch.now_ms + FAILED_PAUSE_MS), name)
    elseif not matches then
      batch.write('ZREM', batch.prefix .. index, name)
      try_transition({ name = name }, reindex)
    end
  end
end

-- A transition hands each of them over, or files it again if it is still frozen.
local function visit_frozen_locks()
  for _, name in ipairs(freezes.locks_to_visit(affordable())) do
    batch.budget = batch.budget - 4
    freezes.forget(name)
    try_transition({ name = name }, function() end)
  end
end

return batch.serve(function(call)
  local report = {}
  if call.duty == 'waiters' then
    instances.heartbeat()
    report.to_wake = instances.requests(batch.instance, 'turn', nil, MOST_REPORTED)
    report.with_turn = instances.requests(batch.instance, 'turn_known', 'turn_known', MOST_REPORTED)
  end
  for _, instance in ipairs(overdue('instances')) do
    drop_waiters_of(instance)
  end
  visit_due_locks('awaited')
  visit_frozen_locks()
  if call.duty == 'sweep' then
    visit_due_locks('due')
    history.sweep()
  end
  report.has_more = batch.budget <= 0
  return { ok = report }
end)
