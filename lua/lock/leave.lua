#!lua flags=allow-oom
-- Undoes what one acquire request left in a lock, but nothing that another request has since taken over.
--
-- Arguments: those of the acquire, and
--   undo  'place'; 'grant' also ends a hold that its caller never heard of; 'reentry' also takes off its count
--   is_refused  the caller is about to be told that nothing was taken, so a hold ends even if a GET
--               with its token has meanwhile reported it as `mine`
-- Answers: ok

local batch = require('runtime.batch')
local leaving = require('lock.lib.leaving')

return batch.serve(function(call)
  return leaving.run(call, leaving.step)
end)
