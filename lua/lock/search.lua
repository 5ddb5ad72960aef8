#!lua flags=allow-oom
-- Lists a part of one shard's locks: all, or those whose name or owner contains some text.
--
-- Arguments: after, prefixes, limit (of the locks that it looks at), search (optional, in lower case)
-- Answers: ok = { found, stopped_at }; `stopped_at` is the `after` of the next call, if one is needed

local batch = require('runtime.batch')
local names = require('lock.lib.names')
local scan = require('lock.lib.scan')

return batch.serve(function(call)
  local entries, found = names.page(call, call.limit), {}
  local count = scan.visit(entries, function(entry)
    local name = names.name_of(entry)
    found[#found + 1] = (not call.search or scan.matches(name, call.search)) and name or nil
  end)
  return { ok = { found = found, stopped_at = scan.stopped_at(entries, count, call.limit) } }
end)
