-- The keys that describe the store itself.
--
-- keys[1]  format    The format version, or a state that stops all work: see `src/store/format.rs`.
-- keys[2]  revision  See `revision.lua`. The embedded store has none, since it checks its files when it opens them.
-- keys[3]  paused    On Redis only: 'TAG OWNER' while a backup reads that shard. The tag * means all.

local FORMAT, IS_EARLIER_FORMAT = '3', { ['1'] = true, ['2'] = true }
local call = redis.call
local metadata = {}

local function has_paused_shard(run, paused)
  local tag = string.match(paused, '^%S*')
  for _, shard in ipairs(run.shards) do
    if tag == '*' or tag == shard then
      return true
    end
  end
end

-- Returns { revision, was_used, is_paused }, or { other_format } for a store that this release must not touch.
function metadata.open(keys, run)
  local values = call('MGET', unpack(keys, 1, math.min(#keys, 3)))
  local version = values[1]
  if not version or IS_EARLIER_FORMAT[version] then
    -- The scripts read the records of every format. From here on, older instances refuse the store.
    call('SET', keys[1], FORMAT)
  elseif version ~= FORMAT then
    return { other_format = version }
  end
  local is_paused = values[3] and has_paused_shard(run, values[3])
  return { revision = values[2], was_used = version and true, is_paused = is_paused }
end

return metadata
