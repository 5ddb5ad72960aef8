#!lua flags=allow-oom
-- Adds the reservations that format 1 left held to the lists, which that format did not have.
-- It walks the SKUs once, a part with each call. Listing a reservation twice does no harm.
--
-- Arguments: after (the last SKU that is done), from (the deadline at which the next SKU's lines go on)
-- Answers: resume = the arguments of the next call, done

local batch = require('runtime.batch')
local failures = require('stock.lib.failures')
local head = require('stock.lib.head')
local lines = require('stock.lib.lines')
local page = require('runtime.page')
local reservations = require('stock.lib.reservations')
local skus = require('stock.lib.skus')

local PER_CALL = 500

-- Returns how many lines it read, and the deadline of the last.
local function list_lines(name, from)
  local sku = skus.load(name)
  local found = sku and sku.reserved > 0 and batch.read('ZRANGEBYSCORE', skus.key(sku, 'lines'), batch.digits(from),
    batch.digits(skus.NEVER), 'WITHSCORES', 'LIMIT', '0', batch.digits(PER_CALL)) or {}
  for at = 1, #found, 2 do
    local id = lines.decode(found[at]).id
    batch.write('ZADD', skus.key(sku, 'held'), '0', id)
    reservations.list(id, found[at + 1] + 0)
  end
  return #found / 2, tonumber(found[#found] or 0)
end

return batch.serve(function(call)
  if head.is_indexed then
    return 'done'
  end
  local after, from, listed = call.after, call.from, 0
  for _, name in ipairs(page(batch.prefix .. 'skus', { after = after, limit = PER_CALL, prefixes = { '' } })) do
    -- A key that another program broke must not hold up the rest.
    local is_readable, count, deadline = failures.try(list_lines, name, from)
    if count == PER_CALL then
      return { resume = { after = after, from = math.max(deadline, from + 1) } }
    end
    after, from, listed = name, 0, listed + (is_readable and count or 0)
    if listed >= PER_CALL then
      break
    end
  end
  if after ~= call.after then
    return { resume = { after = after, from = 0 } }
  end
  head.is_indexed = true
  head.save()
  return 'done'
end)
