-- The one record that all of stock shares. A run reads it once, and writes it at most once.
--
-- version  string  'version kept dropped watched_until is_indexed'; format 1 has only the first
--
-- version        the last one given out. Versions, movement ids and stamps all come from this count
-- kept           how many movements the ledger has
-- dropped        the id of the last movement that left the ledger
-- watched_until  until then, some instance wants a notification of new movements
-- is_indexed     false while reservations of format 1 may be missing from the lists: see index.lua

local batch = require('runtime.batch')

local head, is_changed = {}, false

batch.at_start(function()
  local record = batch.read('GET', batch.prefix .. 'version') or '0 0 0 0 1'
  local version, kept, dropped, watched_until, is_indexed =
    string.match(record .. ' 0 0 0 0', '^(%d+) (%d+) (%d+) (%d+) (%d)')
  head.version, head.kept, head.dropped, head.watched_until = version + 0, kept + 0, dropped + 0, watched_until + 0
  head.is_indexed, is_changed = is_indexed == '1', false
end)

local function write()
  batch.write('SET', batch.prefix .. 'version', string.format('%d %d %d %d %d', head.version, head.kept, head.dropped,
    head.watched_until, head.is_indexed and 1 or 0))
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
  head.version = math.max(head.version + 1, batch.now_us)
  head.save()
  return head.version
end

return head
