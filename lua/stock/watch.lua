#!lua flags=allow-oom
-- Tells an instance which SKUs have moved, for all its waiting readers at once. It also has the writes
-- of the next few seconds announce themselves, which they do only while somebody watches.
--
-- Arguments: after (the `last_id` of the call before, if there was one)
-- Answers: ok = { after, last_id, skus }. Between the two ids, only these SKUs moved. If too many did
--   to tell, `after` is `last_id`, and each reader must look for itself.

local batch = require('runtime.batch')
local chunks = require('stock.lib.chunks')
local head = require('stock.lib.head')

-- An instance calls every second. The mark is rewritten only when half of this is left.
local WATCHED_MS = 10000
local MOST_CHUNKS = 200

return batch.serve(function(call)
  if head.watched_until < batch.now_ms + WATCHED_MS / 2 then
    head.watched_until = batch.now_ms + WATCHED_MS
    head.save()
  end
  local news, seen = { after = head.version, last_id = head.version, skus = {} }, {}
  local list = call.after and call.after >= head.dropped and chunks.oldest(nil, call.after, MOST_CHUNKS)
  if list and #list < MOST_CHUNKS then
    news.after = call.after
    for _, record in ipairs(chunks.read(list)) do
      for name in chunks.skus(record) do
        news.skus[#news.skus + 1], seen[name] = not seen[name] and name or nil, true
      end
    end
  end
  return { ok = news }
end)
