-- Compares the store with what an instance has seen of it, before any call of a run is served, and halts a store
-- that has lost writes. The other side is `src/store/losses.rs`.
--
-- A run's `seen` is { revisions, halt, server, server_us, check_ms, may_halt }:
--   revisions  { epoch, number, record } for each epoch of which the instance has seen confirmed changes
--   halt       the halt that it knows of. So a halt spreads to all shards, and returns if the store loses that too
--   server     names the server process. On Redis it is sent only with a connection's first runs
--   server_us  the server's own clock, where that can differ from the store's
--
-- A halt is { to, is_lasting, leases_end_ms, from }: the changes after the revision `from`, up to `to`, are gone.

local leases = require('runtime.leases')
local revision = require('runtime.revision')

local losses = {}

local function read_halt(text)
  local from, to, is_lasting, leases_end_ms = string.match(text, '^(%d+) (%d+) (%d) (%d+)$')
  return from and { from = from + 0, to = to + 0, is_lasting = is_lasting == '1', leases_end_ms = leases_end_ms + 0 }
end

local function write_halt(halt)
  return halt and string.format('%d %d %d %d', halt.from, halt.to, halt.is_lasting and 1 or 0, halt.leases_end_ms) or ''
end

-- Adds a loss to the store's halt, unless an admin has accepted it or the leases that it took have ended.
local function add_to_halt(state, loss)
  if not loss or loss.to <= state.record.resumed or not (loss.is_lasting or loss.leases_end_ms > state.now_ms) then
    return
  end
  local halt = state.halt or loss
  state.halt = {
    from = math.min(halt.from, loss.from), to = math.max(halt.to, loss.to),
    is_lasting = halt.is_lasting or loss.is_lasting, leases_end_ms = math.max(halt.leases_end_ms, loss.leases_end_ms),
  }
end

-- Returns what the store lacks of a history that an instance has seen, if anything.
local function find_loss(record, seen)
  local before_gap = revision.before_gap(record, seen.number)
  local is_kept = seen.epoch == record.epoch and seen.number <= record.number and not before_gap
  if is_kept or seen.number <= record.resumed then
    return nil
  end
  local other = revision.read(seen.record)
  local kept = math.min(revision.last_shared(record, other), before_gap or math.huge)
  return kept < other.number and {
    from = revision.quiet_until(other, kept), to = other.number, is_lasting = other.lasting > kept,
    leases_end_ms = leases.end_ms_after(other.leases, kept),
  } or nil
end

-- Returns the state of one run: { halt, checking_ms, refusal }, and what `close` needs.
function losses.open(store, seen, now_us)
  local record, server_us = revision.read(store.revision), seen.server_us or now_us
  local state = { record = record, text = store.revision, now_us = now_us, now_ms = math.floor(now_us / 1000) }
  if store.was_used and not record.epoch then
    -- The data of an earlier release or of a restore can be lost too.
    revision.raise(record, now_us, true)
  end
  local is_new_epoch = not record.epoch or seen.server and seen.server ~= record.server
  if record.halt ~= '' then
    add_to_halt(state, read_halt(record.halt))
  end
  for _, each in ipairs(seen.revisions) do
    local loss = find_loss(record, each)
    state.lost = loss or state.lost
    -- Later changes must not pass for the lost ones, in the eyes of an instance that has yet to compare.
    is_new_epoch = is_new_epoch or loss and each.epoch == record.epoch
    add_to_halt(state, seen.may_halt and loss)
  end
  add_to_halt(state, seen.halt)
  if is_new_epoch then
    revision.begin_epoch(record, server_us, seen.check_ms)
    record.server = seen.server or record.server
  end
  local halt = write_halt(state.halt)
  state.is_changed, record.halt = is_new_epoch or halt ~= record.halt, halt
  -- A clock that has gone back to before the epoch must not keep it new.
  local checking_ms = server_us >= record.epoch and record.checked_ms - math.floor(server_us / 1000) or 0
  state.checking_ms = math.max(0, checking_ms)
  if seen.may_halt then
    state.refusal = state.halt and { halted = state.halt } or checking_ms > 0 and { checking = checking_ms }
  end
  return state
end

-- Notes that a call has promised a change which matters until `end_ms`, or without that for good.
function losses.promise(state, end_ms)
  state.is_promised, state.is_lasting = true, state.is_lasting or not end_ms
  if end_ms and end_ms > (state.leases_end_ms or state.now_ms) then
    state.leases_end_ms = end_ms
  end
end

-- Accepts the loss of the changes up to the revision `to`. The loss of a later one halts the store again.
function losses.resume(state, to)
  local record = state.record
  -- Later changes must not pass for accepted ones, even if the clock is behind.
  record.resumed, record.number = math.max(record.resumed, to), math.max(record.number, to)
  if state.halt and state.halt.to <= to then
    state.halt, record.halt = nil, ''
  end
  revision.raise(record, state.now_us, true)
  state.is_changed = true
end

-- Saves the record under `key`, and returns what the instance is to remember.
function losses.close(state, key, has_written)
  local record, is_raised = state.record, state.is_promised and has_written
  if is_raised then
    revision.raise(record, state.now_us, state.is_lasting, state.leases_end_ms)
  end
  if is_raised or state.is_changed then
    state.text = revision.write(record)
    redis.call('SET', key, state.text)
  end
  local left = { epoch = record.epoch, number = record.number, record = state.text }
  return { revision = left, halt = state.halt, lost = state.lost }
end

return losses
