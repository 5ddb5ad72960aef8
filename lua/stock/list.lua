#!lua flags=allow-oom
-- Reads a page of SKUs, or with a filter as much of one as a few milliseconds find.
--
-- Arguments: range, search (in lower case; only SKUs that have it somewhere), max_available, is_hurried
-- Answers: ok = { found, resume_after }. `found` is a list of { sku, view }, and a view is absent if
--   another program broke the SKU's key. `resume_after` is there if it stopped early.

local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local failures = require('stock.lib.failures')
local levels = require('stock.lib.levels')
local lines = require('stock.lib.lines')
local page = require('runtime.page')
local skus = require('stock.lib.skus')

local SEARCHED_PER_CALL, READ_PER_CALL = 4000, 500

-- The names to look at, which are as many as `range.limit` then says unless the list ends.
local function candidates(call, range)
  local _, level = levels.index(call.max_available or math.huge)
  if call.max_available and (call.search or level ~= call.max_available) then
    range.limit = math.max(range.limit, READ_PER_CALL)
  elseif call.search then
    range.limit = SEARCHED_PER_CALL
  end
  -- Until a migration has ended, some SKUs are missing from the sets of the levels.
  return level and not batch.is_migrating and levels.page(level, range) or page(batch.prefix .. 'skus', range)
end

return batch.serve(function(call)
  local range, limit, found = call.range, call.range.limit, {}
  lines.begin(call)
  local names = candidates(call, range)
  for _, name in ipairs(names) do
    if not call.search or string.find(string.lower(name), call.search, 1, true) then
      local is_readable, is_current = failures.try(lines.expire, name)
      if not is_current then
        return 'again'
      end
      local sku = is_readable and skus.load(name)
      if not sku or sku.quantity - sku.reserved <= (call.max_available or math.huge) then
        found[#found + 1] = { sku = name, view = sku and answers.view(sku) or nil }
      end
      if #found == limit then
        return { ok = { found = found } }
      end
    end
  end
  return { ok = { found = found, resume_after = names[range.limit] } }
end)
