#!lua flags=allow-oom
-- Pauses writes for a backup or a restore. A pause is a lease, so it ends by itself if its owner dies.
--
-- Instances of format 1 do not read the key `paused`. So on their store the format key is replaced
-- for as long, which they refuse to work on. If it expires, the next instance stamps it again.
--
-- KEYS     as in `metadata.lua`
-- ARGV     action, 'TAG OWNER', lease_ms, format
--   take     pauses the shard with that tag
--   renew    extends the lease, and stores `format` if there is one
--   release  ends the pause, and puts back `format` if the pause replaced it
-- Returns  nil if the pause is not this owner's; else the format key as it was found, or ''

local call, format_key, paused_key = redis.call, KEYS[1], KEYS[3]
local action, pause, lease_ms, format = unpack(ARGV)
local present, found = call('GET', paused_key), call('GET', format_key) or ''
if present ~= (action ~= 'take' and pause) then
  return nil
end

if action == 'release' then
  call('UNLINK', paused_key)
  if found == 'paused' and format then
    call('SET', format_key, format)
  elseif found == 'paused' then
    call('UNLINK', format_key)
  end
  return found
end

call('SET', paused_key, pause, 'PX', lease_ms)
if format then
  call('SET', format_key, format)
elseif found == 'paused' or action == 'take' and (found == '' or found == '1') then
  call('SET', format_key, 'paused', 'PXAT', string.format('%d', call('PEXPIRETIME', paused_key)))
end
return found
