#!lua flags=allow-oom
-- A page of SKUs.
--
-- Arguments: after, limit, prefixes
-- Answers: ok, then the name and view of each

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
    elseif ok and sku then
      answer[#answer + 1] = name
      answer[#answer + 1] = skus.view(sku)
    end
  end
  return answer
end)
