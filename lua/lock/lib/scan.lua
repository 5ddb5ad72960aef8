-- Reads many locks in one call, for a search or for totals. It changes nothing, and passes over damaged locks.

local batch = require('runtime.batch')
local names = require('lock.lib.names')
local order = require('lock.lib.order')
local records = require('lock.lib.records')
local state = require('lock.lib.state')

-- Records that one call may read, and how many of one lock's holders or waiters a search looks at.
local WORK, MOST_SEARCHED = 500, 1000
local scan = {}
local work = 0

-- Counts a record that the caller reads.
function scan.note_work()
  work = work + 1
end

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

-- Calls `visit` with each entry until one call's work is done. Returns how many entries that was.
function scan.visit(entries, visit)
  work = 0
  for index, entry in ipairs(entries) do
    pcall(visit, entry)
    if work >= WORK then
      return index
    end
  end
  return #entries
end

-- Returns the name that the next call goes on after, if it visited `count` entries of a page of up to `limit`.
function scan.stopped_at(entries, count, limit)
  return (count < #entries or #entries == limit) and names.name_of(entries[count]) or nil
end

return scan
