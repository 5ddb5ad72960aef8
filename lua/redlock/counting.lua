#!lua flags=allow-oom
-- Lets one request at a time change the counts of a hold. It must get this from a majority.
--
-- counting:ID  string  that request, for 5 s at most
--
-- Arguments: name, id, request, idempotency, is_done (let the next one in)
-- Answers: ok = { now_us, hold, is_repeat, counted_at }, taken

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')
local reentries = require('redlock.lib.reentries')
local transition = require('lock.lib.transition')
local view = require('lock.lib.view')

local LIFE_MS = 5000

local function read_hold(call, _, hold)
  local reading = { now_us = batch.now_us, hold = hold and view.hold(hold), is_repeat = false }
  idempotency.check(call.idempotency, function(record)
    local recorded = reentries.read_record(record, hold)
    reading.is_repeat, reading.counted_at = not recorded, recorded and recorded.generation or nil
  end)
  return { ok = reading }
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
