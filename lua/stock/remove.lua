#!lua flags=allow-oom
-- Deletes a SKU that has no reserved units.
--
-- Arguments: sku, if_match, memo
-- Answers: ok | replayed    unknown_sku, sku    version_mismatch, sku    below_reserved, sku, reserved    mismatch

local batch = require('lib.batch')
local lines = require('lib.lines')
local replay = require('lib.replay')
local skus = require('lib.skus')

return batch.serve(function(name, if_match, memo)
  local earlier = replay.find(memo)
  local sku, is_behind = lines.current(name)
  if earlier or is_behind then
    return earlier or { 'again' }
  elseif not sku then
    return { 'unknown_sku', name }
  elseif not skus.matches(sku, if_match) then
    return { 'version_mismatch', name }
  elseif sku.reserved > 0 then
    return { 'below_reserved', name, sku.reserved }
  end
  skus.delete(sku)
  return replay.record(memo, '')
end)
