-- Lists of pairs of whole numbers, as text: '1 2 3 4' is { { 1, 2 }, { 3, 4 } }.

local number_pairs = {}

function number_pairs.read(text)
  local list = {}
  for first, second in string.gmatch(text, '(%d+) (%d+)') do
    list[#list + 1] = { first + 0, second + 0 }
  end
  return list
end

-- Writes only the first `most`.
function number_pairs.write(list, most)
  local words = {}
  for at = 1, math.min(#list, most) do
    words[at] = string.format('%d %d', list[at][1], list[at][2])
  end
  return table.concat(words, ' ')
end

return number_pairs
