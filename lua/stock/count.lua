#!lua flags=allow-oom
-- Counts a part of one of the sorted sets of SKUs.
--
-- Arguments: index (its key), prefix, after (optional)
-- Answers: ok = { count, stopped_at }; `stopped_at` is the `after` of the next call, if one is needed

local batch = require('runtime.batch')

local PER_CALL = 4000

return batch.serve(function(call)
  local key, from = batch.prefix .. call.index, call.after and '(' .. call.after or '[' .. call.prefix
  -- No UTF-8 text holds the byte 255.
  local to = '(' .. call.prefix .. '\255'
  -- The store passes over names much faster than it hands them to Lua.
  local last = batch.read('ZRANGEBYLEX', key, from, to, 'LIMIT', batch.digits(PER_CALL - 1), '1')[1]
  local count = last and PER_CALL or #batch.read('ZRANGEBYLEX', key, from, to, 'LIMIT', '0', batch.digits(PER_CALL))
  return { ok = { count = count, stopped_at = last } }
end)
