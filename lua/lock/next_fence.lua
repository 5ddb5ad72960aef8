#!lua flags=allow-oom
-- Reads a number above every fence that this shard has seen. RedLock limits a release or an eviction with it.
--
-- Answers: ok = fence

local batch = require('runtime.batch')
local events = require('lock.lib.events')

return batch.serve(function()
  return { ok = events.next_fence() }
end)
