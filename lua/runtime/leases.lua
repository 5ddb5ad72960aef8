-- For how long the grants and renewals after any revision matter, so that a halt for lost leases can end by itself.
--
-- The text has pairs 'revision end_ms', in which the revisions rise and the ends fall. '5 900 8 200' says that the
-- leases up to revision 5 are over by 900, and those from there up to revision 8 by 200.

local number_pairs = require('runtime.number_pairs')

local MOST_PAIRS = 6
local leases = {}

-- When the last lease ends that was granted or renewed after the revision `number`, or 0.
function leases.end_ms_after(text, number)
  for _, pair in ipairs(number_pairs.read(text)) do
    if pair[1] > number then
      return pair[2]
    end
  end
  return 0
end

-- The two pairs with the closest ends become one with the later end. That can lengthen a halt, but never shorten it.
local function merge_closest(list)
  local closest = 2
  for at = 3, #list do
    if list[at - 1][2] - list[at][2] < list[closest - 1][2] - list[closest][2] then
      closest = at
    end
  end
  list[closest - 1][1] = table.remove(list, closest)[1]
end

function leases.add(text, number, end_ms)
  local list = number_pairs.read(text)
  -- Whatever loses an earlier lease loses this one too, so those that end sooner need no pair.
  while list[1] and list[#list][2] <= end_ms do
    list[#list] = nil
  end
  list[#list + 1] = { number, end_ms }
  if #list > MOST_PAIRS then
    merge_closest(list)
  end
  return number_pairs.write(list, MOST_PAIRS)
end

return leases
