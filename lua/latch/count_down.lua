#!lua flags=allow-oom
-- Takes one off a latch, once for each party.
--
-- Arguments: name, party (or empty), memo
-- Answers: ok | replayed, view    unknown_latch    mismatch

local batch = require('lib.batch')
local latches = require('lib.latches')
local replay = require('lib.replay')

return batch.serve(function(name, party, memo)
  local earlier, latch = replay.find(memo), latches.load(name)
  if earlier or not latch then
    return earlier or { 'unknown_latch' }
  end
  local counted = party ~= '' and batch.area .. 'party:' .. latch.life .. ':' .. party
  if latch.remaining > 0 and not (counted and batch.read('GET', counted)) then
    if counted then
      batch.write('SET', counted, '1', 'PXAT', batch.digits(latch.deadline))
    end
    latch.remaining = latch.remaining - 1
    latches.save(latch)
    if latch.remaining == 0 then
      latches.announce(latch)
    end
  end
  return replay.record(memo, latches.view(latch))
end)
