#!lua flags=allow-oom
-- Reads a page of one lock's queue.
--
-- Arguments: name, limit; optional: id (the caller's), after (the `stopped_at` of the page before)
-- Answers: ok = { found = waiters, stopped_at }; the last is the position of the last waiter, if more follow

local batch = require('runtime.batch')
local order = require('lock.lib.order')
local transition = require('lock.lib.transition')
local view = require('lock.lib.view')

local function read_page(call, lock)
  if lock.has_backlog then
    return 'again'
  end
  local ids, positions = order.list(lock, call.limit + 1, call.after)
  local stopped_at = ids[call.limit + 1] and positions[call.limit]
  ids[call.limit + 1] = nil
  return { ok = { found = view.waiters(lock, ids, call.id), stopped_at = stopped_at } }
end

return batch.serve(function(call)
  return transition(call, read_page)
end)
