-- The one record that all of stock shares. A run reads it once, and writes it at most once.
--
-- version  string  the record, which has:
--
-- version        the last one given out. Versions, movement ids and stamps all come from this count
-- kept           how many movements the ledger has
-- dropped        the id of the last movement that left the ledger
-- watched_until  until then, some instance wants a notification of new movements
-- ahead          how many microseconds the versions are ahead of the clock, since it went back and they cannot
-- stepped_at     the version at which the clock last jumped. Earlier versions do not tell the time

local batch = require('runtime.batch')
local codec = require('runtime.codec')

-- A busy run gives out a few milliseconds' worth of versions, so a clock that is this little behind is right.
local SLACK_US = 100 * 1000

local FIELDS = { 'version', 'kept', 'dropped', 'watched_until', 'ahead', 'stepped_at' }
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
  local text = batch.read('GET', batch.prefix .. 'version')
  local list = text and codec.unpack(text, 'the version of stock') or {}
  for position, field in ipairs(FIELDS) do
    head[field] = list[position] or 0
  end
  is_changed = false
  head.has_gone_back = head.time_of(batch.now_us) < head.version - SLACK_US
  if head.has_gone_back then
    head.note_step()
  end
end)

batch.at_end(function()
  if is_changed then
    local list = {}
    for position, field in ipairs(FIELDS) do
      list[position] = head[field]
    end
    batch.write('SET', batch.prefix .. 'version', cmsgpack.pack(list))
  end
end)

-- Has the record written at the end of the run.
function head.save()
  is_changed = true
end

-- Versions follow the clock in microseconds, so a movement's id also says when it happened.
function head.next_version()
  head.version = math.max(head.version + 1, head.time_of(batch.now_us))
  head.save()
  return head.version
end

return head
