#!lua flags=allow-oom
-- Runs in place of every change script while too few replicas confirm writes. It changes nothing,
-- and tells a repeat of a request that was applied from new work.
--
-- Arguments: those of any change script
-- Answers: applied_before, idempotency_mismatch, not_applied

local batch = require('runtime.batch')
local idempotency = require('runtime.idempotency')

local function applied_before()
  return 'applied_before'
end

return batch.serve(function(call)
  return idempotency.check(call.idempotency, applied_before) or 'not_applied'
end)
