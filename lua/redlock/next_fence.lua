#!lua flags=allow-oom
-- The first round of a release or an eviction.
--
-- Arguments: name, id (optional)
-- Answers: ok = { next_fence, is_counted }: a number above every fence that this shard has seen, and whether the
--   token's hold has been re-entered

local batch = require('runtime.batch')
local events = require('lock.lib.events')
local state = require('lock.lib.state')

return batch.serve(function(call)
  -- A damaged lock must not fail here, or it could never be evicted.
  local ok, _, hold = pcall(state.load, call.name, call.id)
  return { ok = { next_fence = events.next_fence(), is_counted = ok and hold and hold.generation and true or false } }
end)
