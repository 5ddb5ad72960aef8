-- Every stored record is MessagePack. The numerous kinds are lists, which keeps them small and quick to read.
-- A list has its fields by position, so a new field goes at the end.

local pack, unpack_text = cmsgpack.pack, cmsgpack.unpack
local codec = { DAMAGED = 'DAMAGED' }

-- Returns its first argument, or else raises an error that says that `what` is damaged.
function codec.expect(value, what)
  return value or error(codec.DAMAGED .. ': ' .. what .. ' is missing or cannot be read', 0)
end

-- Returns the table that `text` holds.
function codec.unpack(text, what)
  local ok, value = pcall(unpack_text, text)
  return codec.expect(ok and type(value) == 'table' and value, what)
end

-- Returns the functions for one kind of record. Its `unstored` fields live only in memory.
-- A field that is in neither list is an error, so that none is dropped in silence.
function codec.define(what, fields, unstored)
  local kind, positions, blank = {}, {}, {}
  for position, name in ipairs(fields) do
    positions[name], blank[position] = position, false
  end
  for _, name in ipairs(unstored or {}) do
    positions[name] = false
  end

  function kind.to_list(record)
    local list = { unpack(blank) }
    for name, value in pairs(record) do
      local position = positions[name]
      if position then
        list[position] = value
      elseif position == nil then
        error(what .. ' has no field ' .. name)
      end
    end
    return list
  end

  function kind.from_list(list)
    local record = {}
    for position = 1, #list do
      record[fields[position]] = list[position] or nil
    end
    return record
  end

  function kind.encode(record)
    return pack(kind.to_list(record))
  end

  function kind.decode(text)
    return kind.from_list(codec.unpack(text, what))
  end

  return kind
end

return codec
