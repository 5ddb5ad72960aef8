-- Reads many locks in one call, for a search or for totals. It changes nothing, and passes over damaged locks.

local batch = require('runtime.batch')
local order = require('lock.lib.order')
local page = require('runtime.page')
local records = require('lock.lib.records')
local state = require('lock.lib.state')

-- Records that one call may read, and how many of one lock's holders or waiters a search looks at.
local WORK, MOST_SEARCHED = 500, 1000
local scan = {}
local work = 0

-- Returns the holds or places of these ids.
function scan.records(lock, ids)
  work = work + #ids
  local found = #ids > 0 and batch.read('HMGET', lock.key, unpack(ids)) or {}
  for index, record in ipairs(found) do
    local hold, place = records.read(ids[index], record)
    found[index] = hold or place
  end
  return found
end

-- Returns the first `most` holds, oldest first.
function scan.holds(lock, most)
  local ids = lock.writer and { lock.writer }
    or lock.holders > 0 and batch.read('ZRANGE', state.set(lock, 'fences'), '0', batch.digits(most - 1))
  return scan.records(lock, ids or {})
end

local function contains(text, search)
  return text and string.find(string.lower(text), search, 1, true)
end

local function has_owner(entries, search)
  for _, entry in ipairs(entries) do
    if contains(entry.owner, search) then
      return true
    end
  end
end

-- Whether the name, or the owner of a holder or a waiter, contains `search`, which is in lower case.
function scan.matches(name, search)
  if contains(name, search) then
    return true
  end
  local lock = state.load(name)
  return has_owner(scan.holds(lock, MOST_SEARCHED), search)
    or lock.waiters > 0 and has_owner(scan.records(lock, (order.list(lock, MOST_SEARCHED))), search)
end

-- Calls `visit` with each name until one call's work is done. Returns how many names that was.
function scan.visit(names, visit)
  work = 0
  for index, name in ipairs(names) do
    pcall(visit, name)
    if work >= WORK then
      return index
    end
  end
  return #names
end

-- Visits the names that follow `call.after` under `call.prefixes`. Returns the last, if more may follow.
function scan.names(call, visit)
  local names = page(batch.prefix .. 'names', { after = call.after, prefixes = call.prefixes, limit = WORK })
  local visited = scan.visit(names, visit)
  return (visited < #names or #names == WORK) and names[visited] or nil
end

return scan
