-- Keeps a request with a lower `sequence` from following one with a higher.
--
-- sequence:NAME   string  the highest that was granted and is settled, for 30 days
-- claimed:NAME    string  the list of `claims.lua`, as MessagePack, for the grants that are not settled
-- sequences:NAME  zset    id -> sequence, for the waiters that have one
-- outdated:NAME   string  the sequence that last removed waiters, until they have had time to ask
-- winner:NAME     string  { sequence, owner } as MessagePack, of the latest grant

local batch = require('runtime.batch')
local claims = require('lock.lib.claims')
local state = require('lock.lib.state')

local GRANTED_MS, OUTDATED_MS = 30 * 24 * 3600 * 1000, 60000
local digits = batch.digits
local sequences = {}

local function key(kind, name)
  return batch.prefix .. kind .. ':' .. name
end

-- Returns the settled sequence, if there is one, and the claims.
local function load(name)
  local stored, list = batch.read('MGET', key('sequence', name), key('claimed', name)), {}
  for _, claim in ipairs(stored[2] and cmsgpack.unpack(stored[2]) or list) do
    list[#list + 1] = claim.at + GRANTED_MS > batch.now_ms and claim or nil
  end
  return tonumber(stored[1] or nil), list
end

-- Saves the claims, and the one that has just been settled, if any has.
local function save(name, settled, list, claim)
  if claim and claim.value >= (settled or 0) then
    batch.write('SET', key('sequence', name), digits(claim.value), 'PXAT', digits(claim.at + GRANTED_MS))
  end
  if list[1] then
    batch.write('SET', key('claimed', name), cmsgpack.pack(list), 'PXAT', digits(list[#list].at + GRANTED_MS))
  else
    batch.write('UNLINK', key('claimed', name))
  end
end

function sequences.granted(name)
  local settled, list = load(name)
  return claims.highest(list, settled)
end

local function note_winner(call)
  local winner = cmsgpack.pack({ sequence = call.sequence, owner = call.owner })
  batch.write('SET', key('winner', call.name), winner, 'PXAT', digits(batch.now_ms + GRANTED_MS))
end

function sequences.claim(call)
  local settled, list = load(call.name)
  if call.sequence >= (settled or 0) then
    save(call.name, settled, list, claims.add(list, call.request, call.sequence))
    note_winner(call)
    return true
  end
end

function sequences.settle(name, request)
  local settled, list = load(name)
  local claim = claims.settle(list, request)
  return claim and save(name, settled, list, claim)
end

function sequences.withdraw(call)
  local settled, list = load(call.name)
  return claims.remove(list, call.request) and save(call.name, settled, list)
end

function sequences.forget_granted(name)
  batch.write('UNLINK', key('sequence', name), key('claimed', name), key('winner', name))
end

-- The highest that waits or was granted, or 0.
function sequences.latest(lock)
  local waiting = lock.waiters > 0
    and batch.read('ZREVRANGEBYSCORE', state.set(lock, 'sequences'), '+inf', '0', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  return math.max(tonumber(waiting or 0), sequences.granted(lock.name) or 0)
end

function sequences.note_outdating(lock, sequence)
  batch.write('SET', key('outdated', lock.name), digits(sequence), 'PXAT', digits(batch.now_ms + OUTDATED_MS))
end

-- What a removed waiter is told. The request that removed it may have left again since.
function sequences.outdated_by(lock)
  return math.max(sequences.latest(lock), tonumber(batch.read('GET', key('outdated', lock.name)) or 0))
end

-- The refusal of a request that is below the sequence `latest`. It names that one's owner, if it is still known.
function sequences.refusal(lock, latest)
  local id = lock.waiters > 0
    and batch.read('ZRANGEBYSCORE', state.set(lock, 'sequences'), digits(latest), digits(latest), 'LIMIT', '0', '1')[1]
  local stored = batch.read('GET', key('winner', lock.name))
  local winner = id and select(2, state.get(lock, id)) or stored and cmsgpack.unpack(stored) or {}
  return { outdated = { latest = latest, owner = winner.sequence == latest and winner.owner or nil } }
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
