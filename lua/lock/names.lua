#!lua flags=allow-oom
-- A page of the names in one shard.
--
-- Arguments: after, limit, prefixes
-- Answers: ok, names

local batch = require('lib.batch')
local page = require('lib.page')

return batch.serve(function(...)
  return { 'ok', unpack(page(batch.area .. 'names', ...)) }
end)
