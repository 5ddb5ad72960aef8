-- Sorts the SKUs that are running low into sets, so that a list of them reads no others.
--
-- sold-out  zset  the SKUs of which nothing is available
-- low:N     zset  those of which at most N are, and more than at the level below

local batch = require('runtime.batch')
local page = require('runtime.page')
local precedes = require('runtime.precedes')

local LEVELS = { 0, 1, 2, 3, 4, 5, 10, 20, 50, 100 }
local levels = {}

-- The set for a SKU with so many available, or nil if it has plenty. Also returns that set's level.
function levels.index(available)
  for _, level in ipairs(LEVELS) do
    if available <= level then
      return level == 0 and 'sold-out' or 'low:' .. level, level
    end
  end
end

-- Takes the first name off whichever list has it. The lists are sorted, and `taken` counts what each has given.
local function take_first(lists, taken)
  local first, from
  for at, list in ipairs(lists) do
    local name = list[taken[at] + 1]
    if name and (not first or precedes(name, first)) then
      first, from = name, at
    end
  end
  if from then
    taken[from] = taken[from] + 1
  end
  return first
end

-- Like `page`, for the SKUs in the sets up to that of `level`.
function levels.page(level, range)
  local lists, taken, names = {}, {}, {}
  for at, each in ipairs(LEVELS) do
    if each <= level then
      lists[at], taken[at] = page(batch.prefix .. levels.index(each), range), 0
    end
  end
  for at = 1, range.limit do
    names[at] = take_first(lists, taken)
    if not names[at] then
      break
    end
  end
  return names
end

return levels
