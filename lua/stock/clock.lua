#!lua flags=allow-oom
-- Records that the store's clock has jumped. `src/stock/clock.rs` also calls it to read that clock.
--
-- Arguments: has_jumped (just now), last_step_us (when the embedded store last saw a step, or 0)
-- Answers: ok

local batch = require('runtime.batch')
local head = require('stock.lib.head')

return batch.serve(function(call)
  if call.has_jumped or head.has_gone_back then
    head.note_step()
    head.save()
  elseif call.last_step_us > 0 and head.time_of(call.last_step_us) > head.stepped_at then
    head.stepped_at = head.time_of(call.last_step_us)
    head.save()
  end
  return 'ok'
end)
