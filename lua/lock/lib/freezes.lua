-- The freezes, in force or planned. Every shard has a copy of them all, so that an acquire checks them in its own step.
--
-- freezes  string  { version, entries } as MessagePack. An entry is { prefix, reason, actor, starts_at, expires_at,
--                  version, forget_at }. One that has ended stays until `forget_at`, so that no older change brings it
--                  back. Without a reason, it stands for all the freezes that its prefix had
-- frozen   zset    name -> the version under which a freeze held up that lock's waiters

local batch = require('runtime.batch')

local freezes = {}
-- Each shard's record. A run reads it once, and writes it at most once.
local loaded, changed = {}, {}

batch.at_start(function() loaded, changed = {}, {} end)

batch.at_end(function()
  for key, record in pairs(changed) do
    local forget_at = 0
    for _, entry in ipairs(record.entries) do
      forget_at = math.max(forget_at, entry.forget_at)
    end
    batch.write('SET', key, cmsgpack.pack(record), 'PXAT', batch.digits(forget_at))
  end
end)

function freezes.load()
  if not loaded[batch.shard] then
    local record = batch.read('GET', batch.prefix .. 'freezes')
    loaded[batch.shard] = record and cmsgpack.unpack(record) or { entries = {} }
  end
  return loaded[batch.shard]
end

-- Replaces the entries. The new version makes upkeep look again at every lock in `frozen`.
function freezes.save(entries)
  local record = freezes.load()
  record.version, record.entries = freezes.next_version(), entries
  changed[batch.prefix .. 'freezes'] = record
end

function freezes.next_version()
  return math.max(batch.now_us, (freezes.load().version or 0) + 1)
end

-- Of the freezes on this name, the one that ends last.
function freezes.find(name)
  local found
  for _, entry in ipairs(freezes.load().entries) do
    if entry.expires_at > (found and found.expires_at or batch.now_ms) and (entry.starts_at or 0) <= batch.now_ms
      and string.sub(name, 1, #entry.prefix) == entry.prefix then
      found = entry
    end
  end
  return found
end

-- Makes sure that a lock is visited when its freeze runs out, and when any freeze is changed.
function freezes.remember(lock, freeze)
  local set, version = batch.prefix .. 'frozen', freezes.load().version
  lock.due = math.min(lock.due, freeze.expires_at)
  if tonumber(batch.read('ZSCORE', set, lock.name) or 0) ~= version then
    batch.write('ZADD', set, batch.digits(version), lock.name)
  end
end

function freezes.forget(name)
  batch.write('ZREM', batch.prefix .. 'frozen', name)
end

-- Up to `most` locks that were held up before the last change.
function freezes.locks_to_visit(most)
  local set = batch.prefix .. 'frozen'
  if not batch.read('ZRANGE', set, '0', '0')[1] then
    return {}
  end
  local version = freezes.load().version
  return batch.read('ZRANGEBYSCORE', set, '0', version and batch.digits(version - 1) or '+inf', 'LIMIT', '0', most)
end

return freezes
