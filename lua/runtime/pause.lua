#!lua flags=allow-oom
-- Pauses writes for a backup or a restore. A pause is a lease, so it ends by itself if its owner dies.
--
-- KEYS     as in `metadata.lua`
-- ARGV     action, 'TAG OWNER', lease_ms, format
--   take     pauses the shard with that tag
--   renew    extends the lease, and stores `format` if there is one
--   release  ends the pause
-- Returns  nil if the pause is not this owner's; else the format key as it was found, or ''

local call, format_key, paused_key = redis.call, KEYS[1], KEYS[3]
local action, pause, lease_ms, format = unpack(ARGV)
local present, found = call('GET', paused_key), call('GET', format_key) or ''
if present ~= (action ~= 'take' and pause) then
  return nil
end

if action == 'release' then
  call('UNLINK', paused_key)
else
  call('SET', paused_key, pause, 'PX', lease_ms)
end
if format then
  call('SET', format_key, format)
end
return found
