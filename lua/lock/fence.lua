#!lua flags=allow-oom
-- Reads the fence of one holder, which a view would leave out if it came after the first 100.
--
-- Arguments: name, id
-- Answers: ok = { fence, is_shared }, or ok alone if it holds nothing

local batch = require('runtime.batch')
local state = require('lock.lib.state')

return batch.serve(function(call)
  local _, hold = state.load(call.name, call.id)
  return hold and hold.deadline > batch.now_ms and { ok = { fence = hold.fence, is_shared = hold.writes == 0 } } or 'ok'
end)
