#!lua flags=allow-oom
-- Notes in the first shard that a halt has begun, or is over. Every instance may report both, and the first counts.
--
-- noted-halt  string  { to, at, is_over } of the latest halt, as MessagePack
--
-- Arguments: halt (optional: { to, reason }), is_over, actor, subject, note
-- Answers: ok

local batch = require('runtime.batch')
local events = require('lock.lib.events')

-- The shards and the instances find their parts of one loss within this time.
local SAME_LOSS_MS = 10000

return batch.serve(function(call)
  local key = batch.prefix .. 'noted-halt'
  local stored = batch.read('GET', key)
  local noted = stored and cmsgpack.unpack(stored) or { to = 0, is_over = true }
  local is_later = call.halt and call.halt.to > noted.to
  -- A later loss gets an event even if nobody has noted the end of the halt before it.
  local begins = is_later and (noted.is_over or batch.now_ms > noted.at + SAME_LOSS_MS)
  local is_stale = call.halt and call.halt.to < noted.to
  local ends = call.is_over and not is_stale and (begins or not noted.is_over) or false
  if not (is_later or ends) then
    return 'ok'
  end
  local to = is_later and call.halt.to or noted.to
  if begins then
    events.record({ type = 'halted', name = '', reason = call.halt.reason, change_id = batch.digits(to) })
  end
  if ends then
    events.record({ type = 'resumed', name = '', change_id = batch.digits(to) }, call)
  end
  batch.write('SET', key, cmsgpack.pack({ to = to, at = begins and batch.now_ms or noted.at, is_over = ends }))
  return 'ok'
end)
