-- Stands in for `batch.read` while a store is being migrated. It first brings what the command is about to read up to
-- date. So the other scripts see only the present format, and the store serves as usual while `step.lua` does the rest.

local batch = require('runtime.batch')
local migration = require('migrations.to_3.init')

return function(command, ...)
  local words = { ... }
  if command == 'GET' or command == 'MGET' then
    for _, key in ipairs(words) do
      migration.upgrade_string(string.sub(key, #batch.prefix + 1))
    end
  elseif command == 'HGET' or command == 'HMGET' then
    for at = 2, #words do
      migration.upgrade_field(string.sub(words[1], #batch.prefix + 1), words[at])
    end
  end
  return redis.call(command, ...)
end
