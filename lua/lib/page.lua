-- Up to `limit` members of a sorted set of names that follow `after` and start with one of the
-- prefixes, which are sorted and disjoint.

local batch = require('lib.batch')

-- By bytes, as the index is: Lua's own comparison follows the server's locale.
local function precedes(left, right)
  for at = 1, math.min(#left, #right) do
    local a, b = string.byte(left, at), string.byte(right, at)
    if a ~= b then
      return a < b
    end
  end
  return #left < #right
end

return function(index, after, limit, ...)
  local names = {}
  for _, prefix in ipairs({ ... }) do
    local from = precedes(after, prefix) and '[' .. prefix or '(' .. after
    -- No UTF-8 text holds the byte 255.
    local to, room = '(' .. prefix .. '\255', batch.digits(limit - #names)
    for _, name in ipairs(batch.read('ZRANGEBYLEX', index, from, to, 'LIMIT', '0', room)) do
      names[#names + 1] = name
    end
  end
  return names
end
