-- Compares two texts by their bytes, as a sorted set does. Lua's own comparison follows the server's locale.

return function(left, right)
  for at = 1, math.min(#left, #right) do
    local a, b = string.byte(left, at), string.byte(right, at)
    if a ~= b then
      return a < b
    end
  end
  return #left < #right
end
