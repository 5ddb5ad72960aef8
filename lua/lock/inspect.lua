#!lua flags=allow-oom
-- Reads a lock's view.
--
-- Arguments: name, id (optional), is_watched (announce for a while each hold that ends)
-- Answers: ok = view

local batch = require('runtime.batch')
local holds = require('lock.lib.holds')
local transition = require('lock.lib.transition')
local view = require('lock.lib.view')

-- Watchers read every second. The time is rewritten only when half of it has passed.
local WATCHED_MS = 10000

local function inspect(call, lock, hold)
  if lock.has_backlog then
    return 'again'
  elseif hold then
    -- The view tells the caller that this hold is its own.
    holds.confirm(lock, hold, 0)
  end
  if call.is_watched and lock.watched_until < batch.now_ms + WATCHED_MS / 2 then
    lock.watched_until = batch.now_ms + WATCHED_MS
  end
  return { ok = view.lock(lock, call.id) }
end

return batch.serve(function(call)
  return transition(call, inspect)
end)
