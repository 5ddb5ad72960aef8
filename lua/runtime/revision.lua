-- The record that says how far the store's history goes, so that an instance can tell when a part of it is gone.
--
-- revision  string  'epoch number lasting checked_ms resumed;leases;earlier;gaps;halt;server'
--
-- epoch       a stretch of history under one server process. Its id is the server's clock when it began
-- number      the revision of the last change that a caller was promised. It follows the clock, in microseconds
-- lasting     the revision of the last such change that matters for good, as a sale does
-- checked_ms  until then the epoch is new, and the instances are given time to compare
-- resumed     an admin has accepted the loss of changes up to this revision
-- leases      see `leases.lua`
-- earlier     pairs 'epoch number': the epochs before this one, newest first, and the last revision of each
-- gaps        pairs of revisions with a long pause between them, newest first. A proxy can hide a failover, so that
--             no epoch begins. The revisions that it lost then lie inside such a gap
-- halt        see `losses.lua`
-- server      names the server process of this epoch

local leases = require('runtime.leases')
local number_pairs = require('runtime.number_pairs')

local RECORD = '^(%d+) (%d+) (%d+) (%d+) (%d+);([%d ]*);([%d ]*);([%d ]*);([%d ]*);(.*)$'
local MOST_EPOCHS, MOST_GAPS, SHORTEST_GAP_US = 16, 8, 400000
local revision = {}

-- A store without a record has no epoch yet.
function revision.read(text)
  local epoch, number, lasting, checked_ms, resumed, its_leases, earlier, gaps, halt, server =
    string.match(text or '', RECORD)
  return {
    epoch = epoch and epoch + 0, number = (number or 0) + 0, lasting = (lasting or 0) + 0,
    checked_ms = (checked_ms or 0) + 0, resumed = (resumed or 0) + 0,
    leases = its_leases or '', earlier = earlier or '', gaps = gaps or '', halt = halt or '', server = server or '',
  }
end

function revision.write(record)
  return string.format('%d %d %d %d %d;', record.epoch, record.number, record.lasting, record.checked_ms,
    record.resumed) .. table.concat({ record.leases, record.earlier, record.gaps, record.halt, record.server }, ';')
end

-- Lists { epoch, its last revision }, newest first.
local function epochs(record)
  local list = number_pairs.read(record.earlier)
  if record.epoch then
    table.insert(list, 1, { record.epoch, record.number })
  end
  return list
end

function revision.begin_epoch(record, server_us, check_ms)
  local list = epochs(record)
  if list[2] and list[1][2] == list[2][2] then
    -- An epoch without changes need not be kept, so a burst of restarts pushes out no history.
    table.remove(list, 1)
  end
  record.earlier = number_pairs.write(list, MOST_EPOCHS)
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

-- If `number` lies inside a gap, this history never had it. Returns the revision before that gap.
function revision.before_gap(record, number)
  for before, after in string.gmatch(record.gaps, '(%d+) (%d+)') do
    if after + 0 <= number then
      return nil
    elseif before + 0 < number then
      return before + 0
    end
  end
end

-- No change after the revision `number` came before this time.
function revision.quiet_until(record, number)
  for _, gap in ipairs(number_pairs.read(record.gaps)) do
    if gap[1] == number then
      return gap[2] - 1
    end
  end
  return number
end

-- Notes the changes of one run. `leases_end_ms` is nil if it granted and renewed no lease.
function revision.raise(record, now_us, is_lasting, leases_end_ms)
  if now_us - record.number >= SHORTEST_GAP_US then
    local gaps = number_pairs.read(record.gaps)
    table.insert(gaps, 1, { record.number, now_us })
    record.gaps = number_pairs.write(gaps, MOST_GAPS)
  end
  record.number = math.max(record.number + 1, now_us)
  if is_lasting then
    record.lasting = record.number
  end
  if leases_end_ms then
    record.leases = leases.add(record.leases, record.number, leases_end_ms)
  end
end

return revision
