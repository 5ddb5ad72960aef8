-- Reads one page of a sorted set of names.
--
-- `page` is { after, limit, prefixes }: up to `limit` names that follow `after` and start with one of
-- the prefixes, which are sorted and disjoint.

local batch = require('runtime.batch')
local precedes = require('runtime.precedes')

return function(index, page)
  local names = {}
  for _, prefix in ipairs(page.prefixes) do
    -- No name has a byte below the space, so this also passes an entry that adds a line to the name.
    local from = '[' .. (precedes(page.after, prefix) and prefix or page.after .. ' ')
    -- No UTF-8 text holds the byte 255.
    local to, room = '(' .. prefix .. '\255', batch.digits(page.limit - #names)
    for _, name in ipairs(batch.read('ZRANGEBYLEX', index, from, to, 'LIMIT', '0', room)) do
      names[#names + 1] = name
    end
  end
  return names
end
