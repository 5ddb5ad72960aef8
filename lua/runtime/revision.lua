-- The record that says how far the store's history goes, so that an instance can tell when a part of it is gone.
--
-- revision  string  'epoch number lasting checked_ms resumed;leases;earlier;halt;server'
--
-- epoch       a stretch of history under one server process. Its id is the server's clock when it began
-- number      the revision of the last change that a caller was promised. It follows the clock, in microseconds
-- lasting     the revision of the last such change that matters for good, as a sale does
-- checked_ms  until then the epoch is new, and the instances are given time to compare
-- resumed     the revision of the last resume, which accepts the loss of any change before it
-- leases      pairs 'revision end_ms': the changes up to that revision, and after the pair before, matter until end_ms
-- earlier     pairs 'epoch number': the epochs before this one, newest first, and where each ended
-- halt        see `losses.lua`

local RECORD = '^(%d+) (%d+) (%d+) (%d+) (%d+);([%d ]*);([%d ]*);([%d ]*);(.*)$'
local MOST_LEASES, MOST_EPOCHS = 6, 16
local format = string.format
local revision = {}

local function read_pairs(text)
  local list = {}
  for first, second in string.gmatch(text, '(%d+) (%d+)') do
    list[#list + 1] = { first + 0, second + 0 }
  end
  return list
end

local function write_pairs(list, most)
  local words = {}
  for at = 1, math.min(#list, most) do
    words[at] = format('%d %d', list[at][1], list[at][2])
  end
  return table.concat(words, ' ')
end

-- A store without a record has no epoch yet.
function revision.read(text)
  local epoch, number, lasting, checked_ms, resumed, leases, earlier, halt, server = string.match(text or '', RECORD)
  if not epoch then
    return { number = 0, lasting = 0, checked_ms = 0, resumed = 0, leases = '', earlier = '', halt = '', server = '' }
  end
  return {
    epoch = epoch + 0, number = number + 0, lasting = lasting + 0, checked_ms = checked_ms + 0, resumed = resumed + 0,
    leases = leases, earlier = earlier, halt = halt, server = server,
  }
end

function revision.write(record)
  return format('%d %d %d %d %d;%s;%s;%s;%s', record.epoch, record.number, record.lasting, record.checked_ms,
    record.resumed, record.leases, record.earlier, record.halt, record.server)
end

-- Lists { epoch, its last revision }, newest first.
local function epochs(record)
  local list = read_pairs(record.earlier)
  if record.epoch then
    table.insert(list, 1, { record.epoch, record.number })
  end
  return list
end

function revision.begin_epoch(record, server_us, check_ms)
  record.earlier = write_pairs(epochs(record), MOST_EPOCHS)
  record.epoch, record.checked_ms = server_us, math.floor(server_us / 1000) + check_ms
end

-- The last revision that two histories have in common, or 0.
function revision.last_shared(record, other)
  for _, own in ipairs(epochs(record)) do
    for _, its in ipairs(epochs(other)) do
      if own[1] == its[1] then
        return math.min(own[2], its[2])
      end
    end
  end
  return 0
end

-- When the last lease ends that was granted or renewed after the revision `number`, or 0.
function revision.leases_end_ms(record, number)
  for _, pair in ipairs(read_pairs(record.leases)) do
    if pair[1] > number then
      return pair[2]
    end
  end
  return 0
end

-- The ends fall from each pair to the next, since a later change that matters for longer stands for an earlier one.
local function add_lease(record, end_ms)
  local list = read_pairs(record.leases)
  while list[1] and list[#list][2] <= end_ms do
    list[#list] = nil
  end
  list[#list + 1] = { record.number, end_ms }
  if #list > MOST_LEASES then
    -- The two with the closest ends become one with the later end. That can lengthen a halt, but never shorten it.
    local closest = 2
    for at = 3, #list do
      if list[at - 1][2] - list[at][2] < list[closest - 1][2] - list[closest][2] then
        closest = at
      end
    end
    list[closest - 1][1] = table.remove(list, closest)[1]
  end
  record.leases = write_pairs(list, MOST_LEASES)
end

-- Notes the changes of one run. `leases_end_ms` is nil if it granted and renewed no lease.
function revision.raise(record, now_us, is_lasting, leases_end_ms)
  record.number = math.max(record.number + 1, now_us)
  if is_lasting then
    record.lasting = record.number
  end
  if leases_end_ms then
    add_lease(record, leases_end_ms)
  end
end

return revision
