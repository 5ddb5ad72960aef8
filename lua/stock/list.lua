#!lua flags=allow-oom
-- Reads a page of SKUs, or with `search` as much of one as a few milliseconds find.
--
-- Arguments: range, search (in lower case; only SKUs that have it somewhere), is_hurried
-- Answers: ok = { found, resume_after }. `found` is a list of { sku, view }, and a view is absent if
--   another program broke the SKU's key. `resume_after` is there if the search stopped early.

local answers = require('stock.lib.answers')
local batch = require('runtime.batch')
local failures = require('stock.lib.failures')
local lines = require('stock.lib.lines')
local page = require('runtime.page')
local skus = require('stock.lib.skus')

local SEARCHED_PER_CALL = 4000

return batch.serve(function(call)
  local range, limit, found = call.range, call.range.limit, {}
  lines.begin(call)
  range.limit = call.search and SEARCHED_PER_CALL or limit
  local names = page(batch.prefix .. 'skus', range)
  for _, name in ipairs(names) do
    if not call.search or string.find(string.lower(name), call.search, 1, true) then
      local is_readable, is_current = failures.try(lines.expire, name)
      if not is_current then
        return 'again'
      end
      local sku = is_readable and skus.load(name)
      found[#found + 1] = { sku = name, view = sku and answers.view(sku) or nil }
      if #found == limit then
        return { ok = { found = found } }
      end
    end
  end
  return { ok = { found = found, resume_after = names[range.limit] } }
end)
