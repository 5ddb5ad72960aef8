#!lua flags=allow-oom
-- Lets one request at a time change the counts of a hold under RedLock. It must get this from a majority.
--
-- counting:ID  string  that request, for 5 s at most
--
-- Arguments: name, id, request, idempotency, is_done (let the next one in)
-- Answers: ok = { now_us, hold, is_repeat, counted_at }, taken

local batch = require('runtime.batch')
local counts = require('lock.lib.counts')
local transition = require('lock.lib.transition')
local view = require('lock.lib.view')

local LIFE_MS = 5000

local function read_hold(call, _, hold)
  local answer, recorded = counts.check_record(call.idempotency, hold, function() return true end)
  return { ok = {
    now_us = batch.now_us, hold = hold and view.hold(hold), is_repeat = answer == true,
    counted_at = recorded and recorded.revision,
  } }
end

return batch.serve(function(call)
  local key = batch.prefix .. 'counting:' .. call.id
  if (batch.read('GET', key) or call.request) ~= call.request then
    return 'taken'
  elseif call.is_done then
    batch.write('UNLINK', key)
    return 'ok'
  end
  batch.write('SET', key, call.request, 'PXAT', batch.digits(batch.now_ms + LIFE_MS))
  return transition(call, read_hold)
end)
