#!lua flags=allow-oom
-- Undoes an acquire on one node. Its arguments and answers are those of `lua/lock/leave.lua`.

local batch = require('runtime.batch')
local leaving = require('lock.lib.leaving')
local reentries = require('redlock.lib.reentries')

local function leave(call, lock, hold, place)
  local count_before = hold and hold.writes + hold.reads
  leaving.step(call, lock, hold, place)
  if hold and hold.writes + hold.reads < count_before then
    reentries.exclude(call, hold)
    reentries.advance(lock, hold)
  end
end

return batch.serve(function(call)
  return leaving.run(call, leave)
end)
