-- The keys that describe the store itself.
--
-- keys[1]  format    The format version, or a state that stops all work: see `src/store/format.rs`.
-- keys[2]  revision  See `revision.lua`. The embedded store has none, since it checks its files when it opens them.
-- keys[3]  paused    On Redis only: 'TAG OWNER' while a backup reads that shard. The tag * means all.

local call = redis.call
local metadata = { FORMAT = '3' }
local MIGRATING, IS_EARLIER_FORMAT = 'migrating 3', { ['1'] = true, ['2'] = true }

local function has_paused_shard(run, paused)
  local tag = string.match(paused, '^%S*')
  for _, shard in ipairs(run.shards) do
    if tag == '*' or tag == shard then
      return true
    end
  end
end

-- Returns { revision, was_used, is_paused, is_migrating }, or { other_format } for a store that this release must
-- not touch.
function metadata.open(keys, run)
  local values = call('MGET', unpack(keys, 1, math.min(#keys, 3)))
  local version, is_paused = values[1], values[3] and has_paused_shard(run, values[3])
  local is_migrating = version == MIGRATING or IS_EARLIER_FORMAT[version]
  if not version then
    call('SET', keys[1], metadata.FORMAT)
  elseif IS_EARLIER_FORMAT[version] and not is_paused then
    -- From here on, older instances refuse the store.
    call('SET', keys[1], MIGRATING)
  elseif version ~= metadata.FORMAT and not is_migrating then
    return { other_format = version }
  end
  return { revision = values[2], was_used = version and true, is_paused = is_paused, is_migrating = is_migrating }
end

return metadata
