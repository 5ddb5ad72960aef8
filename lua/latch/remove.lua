#!lua flags=allow-oom
-- Deletes a latch, if it is there.
--
-- Arguments: name, memo
-- Answers: ok | replayed    mismatch

local batch = require('lib.batch')
local latches = require('lib.latches')
local replay = require('lib.replay')

-- The first waiter to wake may tidy up before the others have looked.
local OPENED_MS = 5000

return batch.serve(function(name, memo)
  local earlier, latch = replay.find(memo), latches.load(name)
  if earlier then
    return earlier
  elseif latch then
    batch.write('UNLINK', batch.area .. 'latch:' .. name)
    if latch.remaining == 0 then
      latch.deadline = batch.now_ms + OPENED_MS
      latches.save(latch, 'opened')
    end
    latches.announce(latch)
  end
  return replay.record(memo, '')
end)
