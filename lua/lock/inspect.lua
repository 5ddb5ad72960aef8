#!lua flags=allow-oom
-- Reads a lock's view.
--
-- Arguments: name, id (optional), is_watched (announce for a while each hold that ends)
-- Answers: ok = view

local batch = require('runtime.batch')
local state = require('lock.lib.state')
local transition = require('lock.lib.transition')
local view = require('lock.lib.view')

-- Watchers read every second. The time is rewritten only when half of it has passed.
local WATCHED_MS = 10000

local function inspect(call, lock, hold)
  if lock.has_backlog then
    return 'again'
  elseif hold and hold.request and not hold.is_seen then
    -- A caller that lost its acquire's answer may rely on this view, so a hang-up must no longer undo the hold.
    hold.is_seen = true
    state.save_hold(lock, hold)
  end
  if call.is_watched and lock.watched_until < batch.now_ms + WATCHED_MS / 2 then
    lock.watched_until = batch.now_ms + WATCHED_MS
  end
  return { ok = view.lock(lock, call.id) }
end

local function show_damage(call)
  return { ok = view.damaged(call.name) }
end

return batch.serve(function(call)
  return transition(call, inspect, show_damage)
end)
