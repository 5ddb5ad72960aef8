#!lua flags=allow-oom
-- Removes one holder or waiter, or every holder. Many readers take several calls.
-- Evicting every holder also clears a damaged lock.
--
-- Arguments: name, actor, subject, note, idempotency
--   id, all               whom to remove; with neither, `fence` alone says which holder
--   fence, only           remove only the hold with this fence; only a 'holder' or only a 'waiter'
--   evicted, up_to_fence  from the answer `more`. No hold with a higher fence is removed
-- Answers: ok = evicted, replayed = evicted, more = { evicted, up_to_fence }, idempotency_mismatch

return require('runtime.batch').serve(require('lock.lib.evicting'))
