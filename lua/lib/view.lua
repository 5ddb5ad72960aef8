-- A lock as an answer: tag, mode ('' if free), slots, holders, waiters, the lowest and the highest
-- fence that is held, then the id and record of its first holders and waiters.

local batch = require('lib.batch')
local state = require('lib.state')

local LAST_SHOWN = '99'

local function fence_at(lock, rank)
  return batch.read('ZRANGE', state.set(lock, 'fences'), rank, rank, 'WITHSCORES')[2]
end

local function append(view, lock, ids)
  for index, record in ipairs(batch.read('HMGET', lock.key, unpack(ids))) do
    if record then
      view[#view + 1] = ids[index]
      view[#view + 1] = record
    end
  end
end

return function(tag, lock)
  local slots = lock.sharers > 0 and lock.slots or 0
  local view = { tag, lock.turns > 0 and lock.turn_mode or '', slots, lock.holders, lock.waiters, 0, 0 }
  if lock.writer ~= '-' then
    local writer = state.party(lock, lock.writer)
    view[2], view[6], view[7], view[8], view[9] = 'exclusive', writer.fence, writer.fence, writer.id, writer.record
  elseif lock.holders > 0 then
    view[2], view[6], view[7] = 'shared', fence_at(lock, '0') + 0, fence_at(lock, batch.digits(lock.holders - 1)) + 0
    append(view, lock, batch.read('ZRANGE', state.set(lock, 'fences'), '0', LAST_SHOWN))
  end
  if lock.waiters > 0 then
    append(view, lock, batch.read('ZRANGE', state.set(lock, 'queue'), '0', LAST_SHOWN))
  end
  return view
end
