#!lua
-- Runs the writes of a restore, but only while that restore still has its pause. One that was frozen
-- could otherwise wake and overwrite a store that has been restored and used since.
--
-- KEYS     as in `metadata.lua`
-- ARGV     'TAG OWNER', a MessagePack list of commands
-- Returns  nil if the pause is not this owner's

if redis.call('GET', KEYS[3]) ~= ARGV[1] then
  return nil
end
for _, command in ipairs(cmsgpack.unpack(ARGV[2])) do
  redis.call(unpack(command))
end
return 'ok'
