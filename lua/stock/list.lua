#!lua flags=allow-oom
-- A page of SKUs.
--
-- Arguments: after, limit, prefixes
-- Answers: ok, then the name and view of each; the view is empty if another program broke its key

local batch = require('lib.batch')
local lines = require('lib.lines')
local page = require('lib.page')
local skus = require('lib.skus')

return batch.serve(function(...)
  local answer = { 'ok' }
  for _, name in ipairs(page(batch.area .. 'skus', ...)) do
    local ok, sku, is_behind = pcall(lines.current, name)
    if is_behind then
      return { 'again' }
    end
    answer[#answer + 1] = name
    answer[#answer + 1] = ok and sku and skus.view(sku) or ''
  end
  return answer
end)
