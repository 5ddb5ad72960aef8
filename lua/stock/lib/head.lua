-- The one record that all of stock shares. A run reads it once, and writes it at most once.
--
-- version  string  'version kept dropped watched_until is_indexed ahead stepped_at'; format 1 has only the
--                  first, and format 2 the first five
--
-- version        the last one given out. Versions, movement ids and stamps all come from this count
-- kept           how many movements the ledger has
-- dropped        the id of the last movement that left the ledger
-- watched_until  until then, some instance wants a notification of new movements
-- is_indexed     false while reservations of format 1 may be missing from the lists: see index.lua
-- ahead          how many microseconds the versions are ahead of the clock, since it went back and they cannot
-- stepped_at     the version at which the clock last jumped. Earlier versions do not tell the time

local batch = require('runtime.batch')

-- A busy run gives out a few milliseconds' worth of versions, so a clock that is this little behind is right.
local SLACK_US = 100 * 1000

local head, is_changed = {}, false

-- Returns the version that stands for a reading of the clock, if that was taken after its last step.
function head.time_of(clock_us)
  return clock_us + head.ahead
end

-- From here on the versions follow the clock again, as closely as they can without going back.
function head.note_step()
  head.ahead = math.max(0, head.version + 1 - batch.now_us)
  head.stepped_at = head.time_of(batch.now_us)
end

batch.at_start(function()
  local record = batch.read('GET', batch.prefix .. 'version') or '0 0 0 0 1'
  local version, kept, dropped, watched_until, is_indexed, ahead, stepped_at =
    string.match(record .. ' 0 0 0 0 0 0', '^(%d+) (%d+) (%d+) (%d+) (%d) (%d+) (%d+)')
  head.version, head.kept, head.dropped, head.watched_until = version + 0, kept + 0, dropped + 0, watched_until + 0
  head.is_indexed, head.ahead, head.stepped_at, is_changed = is_indexed == '1', ahead + 0, stepped_at + 0, false
  head.has_gone_back = head.time_of(batch.now_us) < head.version - SLACK_US
  if head.has_gone_back then
    head.note_step()
  end
end)

local function write()
  batch.write('SET', batch.prefix .. 'version', string.format('%d %d %d %d %d %d %d', head.version, head.kept,
    head.dropped, head.watched_until, head.is_indexed and 1 or 0, head.ahead, head.stepped_at))
end

-- Has the record written at the end of the run. A finisher that is added by another runs after all
-- the rest, so the record has what they changed.
function head.save()
  if not is_changed then
    is_changed = true
    batch.at_end(function() batch.at_end(write) end)
  end
end

-- Versions follow the clock in microseconds, so a movement's id also says when it happened.
function head.next_version()
  head.version = math.max(head.version + 1, head.time_of(batch.now_us))
  head.save()
  return head.version
end

return head
