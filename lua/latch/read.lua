#!lua flags=allow-oom
-- A latch, and the open one of that name that was just deleted.
--
-- Arguments: name
-- Answers: ok, view or empty, view or empty

local batch = require('lib.batch')
local latches = require('lib.latches')

return batch.serve(function(name)
  local latch, opened = latches.load(name), latches.load(name, 'opened')
  return { 'ok', latch and latches.view(latch) or '', opened and latches.view(opened) or '' }
end)
