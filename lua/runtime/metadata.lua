-- The keys that describe the store itself.
--
-- keys[1]  format    The format version, or a state that stops all work: see `src/store/format.rs`.
-- keys[2]  revision  Counts the runs that wrote, so an instance can tell that writes were lost.
--                    Without keys[2], the shard of the run's first call has this key.
-- keys[3]  paused    On Redis only: 'TAG OWNER' while a backup reads that shard. The tag * means all.

local FORMAT, PREVIOUS_FORMAT = '2', '1'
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

-- Returns { revision = { key, found, left }, is_paused }, or { other_format } for a store that this
-- release must not touch.
function metadata.open(keys, run)
  local key = keys[2] or run.key_prefix .. ':{' .. run.shards[1] .. '}:revision'
  local values = call('MGET', keys[1], key, unpack(keys, 3, keys[3] and 3 or 2))
  local version, found = values[1], tonumber(values[2]) or 0
  if not version or version == PREVIOUS_FORMAT then
    -- The scripts read the records of both formats. From here on, older instances refuse the store.
    call('SET', keys[1], FORMAT)
  elseif version ~= FORMAT then
    return { other_format = version }
  end
  local is_paused = values[3] and has_paused_shard(run, values[3])
  return { revision = { key = key, found = found, left = found }, is_paused = is_paused }
end

function metadata.raise(revision)
  revision.left = revision.found + 1
  call('SET', revision.key, string.format('%d', revision.left))
end

return metadata
