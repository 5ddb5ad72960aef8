-- Finds the chunks that can have the movements which a reader asks for, and picks those movements out.
--
-- `call` has the arguments of `movements.lua`.

local batch = require('runtime.batch')
local chunks = require('stock.lib.chunks')
local has_prefix = require('runtime.has_prefix')
local head = require('stock.lib.head')

local filter = {}

-- For each filter that has an index, the topics of which a wanted chunk has at least one.
function filter.topics(call)
  local each = { call.sku and { call.sku } }
  -- Until a migration has ended, old chunks are listed under their SKUs alone.
  if call.reservation and not batch.is_migrating then
    each[#each + 1] = { chunks.topic('reservation', call.reservation) }
  end
  if call.types and not batch.is_migrating then
    local topics = {}
    for kind in pairs(call.types) do
      topics[#topics + 1] = chunks.topic('type', kind)
    end
    each[#each + 1] = topics
  end
  return each
end

-- An id is the time of its movement, plus however far the versions were ahead of the clock.
local function span_of(call)
  -- Before the clock's last step, they may have been any way ahead.
  local last = call.until_us and math.max(head.time_of(call.until_us), head.stepped_at + 1) or math.huge
  local before = math.min(call.before or math.huge, last)
  return {
    after = math.max(call.after, (call.since_us or 0) - 1), before = before < math.huge and before or nil,
    is_newest_first = call.is_newest_first,
  }
end

-- Whether a reader in this direction meets one chunk before the other.
local function comes_before(span, chunk, other)
  local id, other_id = chunks.id_and_count(chunk), (chunks.id_and_count(other))
  return span.is_newest_first and id > other_id or not span.is_newest_first and id < other_id
end

local function within_any(topics, span, count)
  local list, seen = {}, {}
  for _, topic in ipairs(topics) do
    for _, chunk in ipairs(chunks.within(topic, span, count)) do
      list[#list + 1], seen[chunk] = not seen[chunk] and chunk or nil, true
    end
  end
  if topics[2] then
    table.sort(list, function(chunk, other) return comes_before(span, chunk, other) end)
  end
  return { unpack(list, 1, math.min(#list, count)) }
end

-- The first `count` chunks to read. They come from the index that gets furthest with so many.
function filter.chunks(call, each_filters_topics, count)
  local span, best = span_of(call), nil
  for _, topics in ipairs(each_filters_topics) do
    local list = within_any(topics, span, count)
    local gets_further = best and best[count] and list[count] and comes_before(span, best[count], list[count])
    if not best or #list < #best or gets_further then
      best = list
    end
  end
  return best or chunks.within(nil, span, count)
end

-- Returns the movement of a row, if it is wanted.
function filter.pick(call, row)
  local id, name = chunks.id_and_sku(row)
  local is_of_sku = name == call.sku or not call.sku and has_prefix(name, call.prefixes)
  if not is_of_sku or id <= call.after or id >= (call.before or math.huge) then
    return nil
  end
  local movement = chunks.movement(row)
  local at_us = id - (movement.ahead_us or 0)
  local is_wanted = at_us >= (call.since_us or 0) and at_us < (call.until_us or math.huge)
    and (not call.types or call.types[movement.type])
    and (not call.reservation or call.reservation == movement.reservation)
  return is_wanted and movement
end

return filter
