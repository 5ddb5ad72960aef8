-- A shard's latest events, in a ring, and the counter that stamps them. A run writes each shard's ring once.
--
-- history  hash  'head' -> 'stamp count'; 'histories' -> how many names keep a history; count % SIZE -> an event

local batch = require('runtime.batch')

local SIZE = 1024
local ring = { SIZE = SIZE }
local heads = {}

batch.at_start(function() heads = {} end)

batch.at_end(function()
  for _, head in pairs(heads) do
    if head.fields then
      batch.write('HSET', head.key, 'head', string.format('%d %d', head.stamp, head.count), unpack(head.fields))
    end
  end
end)

-- Returns { stamp, count, histories }: the last stamp, the count of all events, and that of names with a history.
function ring.head()
  local head = heads[batch.shard]
  if not head then
    local key = batch.prefix .. 'history'
    local stored = batch.read('HMGET', key, 'head', 'histories')
    local stamp, count = string.match(stored[1] or '0 0', '^(%d+) (%d+)$')
    head = { key = key, stamp = stamp + 0, count = count + 0, histories = tonumber(stored[2] or 0), fields = false }
    heads[batch.shard] = head
  end
  return head
end

-- Has the head written at the end of the run, with this field if one is given.
function ring.save(field, value)
  local head = ring.head()
  head.fields = head.fields or {}
  local fields, last = head.fields, #head.fields
  fields[last + 1], fields[last + 2] = field, value
end

function ring.append(stamp, record)
  local head = ring.head()
  ring.save(batch.digits(head.count % SIZE), record)
  head.stamp, head.count = stamp, head.count + 1
end

-- Reads the records of the events numbered `first` to `last`, which must still be in the ring, oldest first.
-- With `step`, it reads only every so many.
function ring.records(first, last, step)
  local positions = {}
  for number = first, last, step or 1 do
    positions[#positions + 1] = batch.digits(number % SIZE)
  end
  return #positions > 0 and batch.read('HMGET', ring.head().key, unpack(positions)) or {}
end

function ring.read(first, last, step)
  local events = ring.records(first, last, step)
  for index, record in ipairs(events) do
    events[index] = cmsgpack.unpack(record)
  end
  return events
end

return ring
