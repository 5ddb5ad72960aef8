#!lua flags=no-writes
-- Tries what the scripts need of a Redis server. `src/store/redis/checks.rs` runs it on connecting.
--
-- KEYS[1]  the key of the format version; none in a Cluster
-- ARGV     a key of each shard
-- Returns  { denied_command, unreachable_key, may_read_config }

local function is_allowed(...)
  -- Some servers lack this function, or a command that it is asked about. That gives nil.
  local is_known, allowed = pcall(redis.acl_check_cmd, ...)
  if is_known then
    return allowed
  end
end

redis.call('TIME')
local result, key = { may_read_config = is_allowed('CONFIG', 'GET', 'appendfsync') ~= false }, ARGV[1]
local needed = { { 'MGET', key }, { 'SET', key, '' }, { 'HSET', key, '', '' }, { 'ZADD', key, '0', '' } }
for _, command in ipairs(needed) do
  if is_allowed(unpack(command)) == false then
    result.denied_command = command[1]
  end
end
-- Outside a Cluster one run serves the calls of all shards, so it must reach the keys of each.
for index = 1, KEYS[1] and #ARGV or 0 do
  if not pcall(redis.call, 'GET', ARGV[index]) then
    result.unreachable_key = ARGV[index]
  end
end
return cmsgpack.pack(result)
