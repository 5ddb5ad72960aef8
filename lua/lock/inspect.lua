#!lua flags=allow-oom
-- A lock's view.
--
-- Arguments: name, id ('-' for none), is_watched: announce for a while each hold that ends
-- Answers: ok, view

local batch = require('lib.batch')
local holds = require('lib.holds')
local transition = require('lib.transition')
local view = require('lib.view')

-- Watchers look every second; the mark is rewritten only when it might not last until then.
local WATCHED_MS = 10000

local function inspect(lock, party, is_watched)
  if lock.is_behind then
    return { 'again' }
  end
  if party and party.is_hold then
    -- The view will say `mine`.
    holds.confirm(lock, party, '-', 0)
  end
  if is_watched and lock.watched_until < batch.now_ms + WATCHED_MS / 2 then
    lock.watched_until = batch.now_ms + WATCHED_MS
  end
  return view('ok', lock)
end

return batch.serve(function(name, id, is_watched)
  return transition(name, id, inspect, is_watched == '1')
end)
