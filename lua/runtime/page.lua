-- Reads one page of a sorted set of names.
--
-- `page` is { after, limit, prefixes }: up to `limit` names that follow `after` and start with one of
-- the prefixes, which are sorted and disjoint.

local batch = require('runtime.batch')

-- Compares bytes, as the sorted set does. Lua's own comparison follows the server's locale.
local function precedes(left, right)
  for at = 1, math.min(#left, #right) do
    local a, b = string.byte(left, at), string.byte(right, at)
    if a ~= b then
      return a < b
    end
  end
  return #left < #right
end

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
