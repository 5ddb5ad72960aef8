#!lua flags=allow-oom
-- Reads a page of the names of one shard's pools.
--
-- Arguments: after, limit, prefixes
-- Answers: ok = names

local batch = require('runtime.batch')
local page = require('runtime.page')

return batch.serve(function(call)
  return { ok = page(batch.prefix .. 'pools', call) }
end)
