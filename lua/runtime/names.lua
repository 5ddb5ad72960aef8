#!lua flags=allow-oom
-- Reads a page of one of a shard's sorted sets of names.
--
-- Arguments: index (its key), after, limit, prefixes
-- Answers: ok = names

local batch = require('runtime.batch')
local page = require('runtime.page')

return batch.serve(function(call)
  return { ok = page(batch.prefix .. call.index, call) }
end)
