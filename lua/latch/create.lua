#!lua
-- Makes a latch, unless the same one is there and still closed.
--
-- Arguments: name, count, ttl_ms, life, memo
-- Answers: ok | replayed, 'is_new view'    exists    mismatch

local batch = require('lib.batch')
local latches = require('lib.latches')
local replay = require('lib.replay')

return batch.serve(function(name, count, ttl_ms, life, memo)
  local earlier, latch = replay.find(memo), latches.load(name)
  if earlier then
    return earlier
  elseif latch and (latch.remaining == 0 or latch.count ~= count + 0) then
    return { 'exists' }
  elseif latch then
    return replay.record(memo, '0 ' .. latches.view(latch))
  end
  latch = { name = name, remaining = count + 0, count = count + 0, deadline = batch.now_ms + ttl_ms, life = life }
  latches.save(latch)
  return replay.record(memo, '1 ' .. latches.view(latch))
end)
