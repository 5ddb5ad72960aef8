#!lua flags=allow-oom
-- Looks through a part of one shard for the locks whose name or owner contains some text.
--
-- Arguments: after, prefixes, search (in lower case)
-- Answers: ok = { found, stopped_at }; `stopped_at` is the `after` of the next call, if one is needed

local batch = require('runtime.batch')
local scan = require('lock.lib.scan')

return batch.serve(function(call)
  local found = {}
  local stopped_at = scan.names(call, function(name)
    found[#found + 1] = scan.matches(name, call.search) and name or nil
  end)
  return { ok = { found = found, stopped_at = stopped_at } }
end)
