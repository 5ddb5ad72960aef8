#!lua flags=allow-oom
-- Reads a latch, and the open one of that name that was just deleted.
--
-- Arguments: name
-- Answers: ok = { present, just_deleted }; each is a view, or is absent

local batch = require('runtime.batch')
local latches = require('latch.lib.latches')

return batch.serve(function(call)
  local present, opened = latches.load('latch', call.name), latches.load('opened', call.name)
  return { ok = { present = latches.view(present), just_deleted = latches.view(opened) } }
end)
