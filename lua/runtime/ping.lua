#!lua flags=allow-oom
-- Shows that the store runs scripts and holds a format that this release reads.
--
-- Answers: ok

local batch = require('runtime.batch')

return batch.serve(function()
  return 'ok'
end)
