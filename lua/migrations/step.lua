#!lua flags=allow-oom
-- Takes the migration of one shard a bounded step further. The other side is `src/store/migration.rs`.
--
-- migration:FORMAT  string  { stage, cursor }: how far the shard is
--
-- A migration has `stages`. Each takes a cursor, which is nil at first, and returns how many entries it has looked at,
-- and the next cursor if it has more to do. An entry that is up to date is left as it is, so any step may be repeated.
--
-- Arguments: are_all_done (every shard has answered `done`, so the store gets its new format)
-- Answers: more = how many entries it looked at, done

local batch = require('runtime.batch')
local metadata = require('runtime.metadata')
local migration = require('migrations.to_3.init')

return batch.serve(function(call)
  local key = batch.prefix .. 'migration:' .. metadata.FORMAT
  local stored = batch.read('GET', key)
  local progress = stored and cmsgpack.unpack(stored) or { stage = 1 }
  local stage = batch.is_migrating and migration.stages[progress.stage]
  if stage then
    local entries, cursor = stage(progress.cursor)
    batch.write('SET', key, cmsgpack.pack({ stage = progress.stage + (cursor and 0 or 1), cursor = cursor }))
    return { more = entries }
  elseif call.are_all_done and stored then
    batch.write('SET', batch.format_key, metadata.FORMAT)
    batch.write('UNLINK', key)
  end
  return 'done'
end)
