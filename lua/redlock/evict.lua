#!lua flags=allow-oom
-- Evicts on one node. Its arguments and answers are those of `lua/lock/evict.lua`, always with `up_to_fence`.

local batch = require('runtime.batch')
local evict = require('lock.lib.evicting')
local fences = require('redlock.lib.fences')

return batch.serve(function(call)
  fences.end_up_to(call)
  return evict(call)
end)
