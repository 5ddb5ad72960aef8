#!lua flags=allow-oom
-- Lists one page of a shard's latches.
--
-- Arguments: after, limit, prefixes
-- Answers: ok = a list of { name, latch }; `latch` is a view, and is absent if it has just run out

local batch = require('runtime.batch')
local latches = require('latch.lib.latches')
local page = require('runtime.page')

return batch.serve(function(call)
  local names, listed = page(batch.prefix .. 'latch-names', call), {}
  for index, latch in ipairs(latches.load_all(names)) do
    listed[index] = { name = names[index], latch = latches.view(latch) or nil }
  end
  return { ok = listed }
end)
