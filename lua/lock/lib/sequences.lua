-- Keeps a request with a lower `sequence` from following one with a higher.
--
-- sequence:NAME   string  the highest that was granted, for 30 days
-- sequences:NAME  zset    id -> sequence, for the waiters that have one
-- outdated:NAME   string  the sequence that last removed waiters, until they have had time to ask

local batch = require('runtime.batch')
local state = require('lock.lib.state')

local GRANTED_MS, OUTDATED_MS = 30 * 24 * 3600 * 1000, 60000
local digits = batch.digits
local sequences = {}

local function read(kind, name)
  return tonumber(batch.read('GET', batch.prefix .. kind .. ':' .. name) or nil)
end

local function write(kind, name, sequence, life_ms)
  batch.write('SET', batch.prefix .. kind .. ':' .. name, digits(sequence), 'PXAT', digits(batch.now_ms + life_ms))
end

function sequences.granted(name)
  return read('sequence', name)
end

function sequences.note_granted(call)
  if call.sequence and call.sequence >= (sequences.granted(call.name) or 0) then
    write('sequence', call.name, call.sequence, GRANTED_MS)
  end
end

function sequences.forget_granted(name)
  batch.write('UNLINK', batch.prefix .. 'sequence:' .. name)
end

-- The highest that waits or was granted, or 0.
function sequences.latest(lock)
  local waiting = lock.waiters > 0
    and batch.read('ZREVRANGEBYSCORE', state.set(lock, 'sequences'), '+inf', '0', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  return math.max(tonumber(waiting or 0), sequences.granted(lock.name) or 0)
end

function sequences.note_outdating(call)
  write('outdated', call.name, call.sequence, OUTDATED_MS)
end

-- What a removed waiter is told. The request that removed it may have left again since.
function sequences.outdated_by(lock)
  return math.max(sequences.latest(lock), read('outdated', lock.name) or 0)
end

-- The id of a waiter with a lower sequence, if there is one.
function sequences.find_lower(lock, sequence)
  return lock.waiters > 0
    and batch.read('ZRANGEBYSCORE', state.set(lock, 'sequences'), '0', '(' .. digits(sequence), 'LIMIT', '0', '1')[1]
end

function sequences.add(lock, place)
  batch.write('ZADD', state.set(lock, 'sequences'), digits(place.sequence), place.id)
end

function sequences.remove(lock, place)
  batch.write('ZREM', state.set(lock, 'sequences'), place.id)
end

return sequences
