-- A shard's sorted list of the locks that have a holder or a waiter.
--
-- names  zset  'NAME', or 'NAME\nSINCE' for a lock that has had one holder and no waiter since that time
--
-- Most locks are of the second kind, so a count learns all about them from this set, and reads only the others.

local batch = require('runtime.batch')
local page = require('runtime.page')

local names = {}

function names.entry(name, since)
  return since and string.format('%s\n%d', name, since) or name
end

function names.name_of(entry)
  return string.match(entry, '^[^\n]*')
end

function names.since_of(entry)
  local at = string.find(entry, '\n', 1, true)
  return at and tonumber(string.sub(entry, at + 1))
end

function names.add(name, since)
  batch.write('ZADD', batch.prefix .. 'names', '0', names.entry(name, since))
end

function names.remove(name, since)
  batch.write('ZREM', batch.prefix .. 'names', names.entry(name, since))
end

-- Returns the entries of a name, without reading its lock. Only a lock that was deleted by hand leaves several.
function names.find(name)
  return batch.read('ZRANGEBYLEX', batch.prefix .. 'names', '[' .. name, '(' .. name .. ' ', 'LIMIT', '0', '100')
end

-- Returns up to `limit` entries that follow the name `call.after` under `call.prefixes`.
function names.page(call, limit)
  return page(batch.prefix .. 'names', { after = call.after, prefixes = call.prefixes, limit = limit })
end

return names
