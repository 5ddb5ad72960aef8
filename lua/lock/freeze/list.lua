#!lua flags=allow-oom
-- Reads the freezes of one shard that are in force or planned.
--
-- Answers: ok = freezes

local batch = require('runtime.batch')
local freezes = require('lock.lib.freezes')

return batch.serve(function()
  local found = {}
  for _, entry in ipairs(freezes.load().entries) do
    if entry.expires_at > batch.now_ms then
      found[#found + 1] = entry
    end
  end
  return { ok = found }
end)
