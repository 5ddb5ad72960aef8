#!lua flags=allow-oom
-- A stamp above every fence that this shard has seen.
--
-- Arguments: none
-- Answers: ok, stamp

local batch = require('lib.batch')
local history = require('lib.history')

return batch.serve(function()
  return { 'ok', (history.next_stamp()) }
end)
