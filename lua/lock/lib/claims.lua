-- A list of claims, oldest first. A claim is { request, value, at }: a number that a grant has raised, and that counts
-- at once, but that its request can still withdraw. `undo.lua` says when a claim is made, settled and withdrawn.

local batch = require('runtime.batch')

-- Beyond this many, the oldest claim is settled, so that the list stays short.
local MOST = 100
local claims = {}

-- Removes and returns the claim of a request, with the index that it had.
function claims.remove(list, request)
  for index, claim in ipairs(list) do
    if claim.request == request then
      return table.remove(list, index), index
    end
  end
end

-- Like `remove`, for a claim that now stands for good. The earlier ones that are no higher cease to matter.
function claims.settle(list, request)
  local claim, index = claims.remove(list, request)
  for earlier = (index or 1) - 1, 1, -1 do
    if list[earlier].value <= claim.value then
      table.remove(list, earlier)
    end
  end
  return claim
end

-- Returns the claim that had to be settled to make room, if there is one.
function claims.add(list, request, value)
  claims.remove(list, request)
  list[#list + 1] = { request = request, value = value, at = batch.now_ms }
  return #list > MOST and table.remove(list, 1) or nil
end

-- The highest of the claims and the settled value, which may be nil.
function claims.highest(list, settled)
  for _, claim in ipairs(list) do
    settled = math.max(settled or 0, claim.value)
  end
  return settled
end

return claims
