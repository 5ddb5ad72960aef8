-- Which events a reader wants. `Filter` in `src/lock/events/event.rs` applies the same rules to live events.
--
-- A call has prefixes, types (empty for all), and optionally name and actor.

local audit = require('lock.lib.audit')
local has_prefix = require('runtime.has_prefix')

local filter = {}

function filter.is_narrow(call)
  return call.types[1] or call.actor or call.prefixes[1] ~= ''
end

local function has_any(record, texts)
  for _, text in ipairs(texts) do
    if string.find(record, text, 1, true) then
      return true
    end
  end
  return not texts[1]
end

-- Looking for text in a record costs far less than unpacking it. A freeze need not have the text of a name.
function filter.may_pass(call, record)
  return has_any(record, call.types) and has_any(record, { call.actor })
    and (has_any(record, call.name and { call.name } or call.prefixes) or string.find(record, 'change_id', 1, true))
end

-- Whether a freeze on `prefix` covers any of the names that are asked for. A halt has the empty prefix.
local function covers(call, prefix)
  if call.name then
    return prefix ~= '' and has_prefix(call.name, { prefix })
  end
  for _, wanted in ipairs(call.prefixes) do
    if has_prefix(wanted, { prefix }) then
      return true
    end
  end
  return has_prefix(prefix, call.prefixes)
end

function filter.passes(call, event)
  local has_type = not call.types[1]
  for _, type in ipairs(call.types) do
    has_type = has_type or type == event.type
  end
  if not has_type or call.actor and call.actor ~= event.actor then
    return false
  elseif audit.kind_of(event) == 'store' then
    return covers(call, event.name)
  end
  return has_prefix(event.name, call.prefixes) and (not call.name or call.name == event.name)
end

return filter
