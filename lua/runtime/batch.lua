-- The entry point of every script. One run serves a batch of calls, all at one reading of the clock.
--
-- Rust and Lua exchange MessagePack, so every value has a name and integers stay exact. The other
-- side is `src/store/call.rs` for the input, and `src/store/reply.rs` for the output.
--
-- keys       see `metadata.lua`
-- arguments  one: { key_prefix, instance, deadline_ms, is_change, is_haltable, seen, calls, shards }.
--            `shards` has the hash tag of each call, and `seen` is for `losses.lua`
-- Returns    { ran = { now_ms, answers, notifications, found } }, { late = { now_ms } } or { other_format = text }
--
-- An answer is a name, such as 'not_held', or a name with a value, such as { ok = hold }.
-- Most stores keep the modules loaded between runs. So a module that remembers anything resets it in `at_start`.

local losses = require('runtime.losses')
local metadata = require('runtime.metadata')
local notifications = require('runtime.notifications')

local call, format, pack = redis.call, string.format, cmsgpack.pack
local starters, finishers, writes = {}, {}, 0
-- Whether the run has a call for a shard that a backup has paused, and whether it then tried to write.
local is_paused, was_blocked = false, false

-- Each run sets these fields:
--   now_us, now_ms  its reading of the clock
--   instance        the id of the instance that sent it
--   format_key      see `metadata.lua`
--   losses          the state of `losses.lua`, or nil on the embedded store
--   shard, prefix   the hash tag of the present call's shard, and the start of every key that the call may touch
--   is_migrating    whether the store may still have records of an older format: see `lua/migrations`
--   budget          the steps of clean-up that its calls share, so that no run blocks the store for long.
--                   A call that needs more answers 'again', and Rust then repeats it
--   read            runs a command that only reads. It differs during a migration, so never keep it in a local
-- notify(audience, topic, value) adds to the message for one instance, or for 'all'.
local batch = { read = call, notify = notifications.add }

-- Writes an integer as text. Lua's own conversion keeps 14 digits, which would corrupt a fence.
function batch.digits(number)
  return format('%d', number)
end

function batch.write(...)
  if is_paused then
    was_blocked = true
    error('paused')
  end
  call(...)
  writes = writes + 1
end

-- Tells the requests that watch something, on any instance, to read it again.
function batch.announce(kind, name)
  batch.notify('all', 'changed', { kind = kind, name = name })
end

function batch.at_start(starter)
  starters[#starters + 1] = starter
end

-- Runs `finisher` after the last call of every run, which lets the calls share one write.
-- A module finishes before the modules that it requires, since it may still change what they write.
function batch.at_end(finisher)
  table.insert(finishers, 1, finisher)
end

local function run_each(functions)
  for _, each in ipairs(functions) do
    each()
  end
end

local function is_success(result)
  return result == 'ok' or type(result) == 'table' and result.ok ~= nil
end

local function answer(script, run, arguments)
  local state, writes_before = batch.losses, writes
  -- The repeat of a request that was applied is no new work, and its caller must hear that it was.
  if run.is_haltable and state and state.refusal and not require('runtime.idempotency').has(arguments.idempotency) then
    return state.refusal
  end
  -- A key that another program overwrote fails the calls that touch it, and no others.
  local ok, result = pcall(script.handler, arguments)
  if not ok then
    local why = type(result) == 'table' and result.err or tostring(result)
    return writes > writes_before and { failed_midway = why } or { failed = why }
  end
  if state and run.is_change and is_success(result) then
    losses.promise(state, script.matters_until and script.matters_until(arguments, result.ok))
  end
  return result
end

-- Nothing was written, so no answer holds. Rust sends the calls again.
local function all_paused(run)
  local answers = {}
  for index = 1, #run.calls do
    answers[index] = pack('paused')
  end
  return { now_ms = batch.now_ms, answers = answers }
end

local function answer_calls(script, run, store)
  writes, is_paused, was_blocked = 0, store.is_paused, false
  batch.instance, batch.shard, batch.budget, batch.read = run.instance, false, 400, call
  notifications.clear()
  batch.is_migrating = store.is_migrating
  if store.is_migrating then
    if is_paused then
      return all_paused(run)
    end
    batch.read = require('migrations.reading')
    batch.notify(run.instance, 'migrating', true)
  end
  local answers = {}
  for index, arguments in ipairs(run.calls) do
    local shard = run.shards[index]
    if shard ~= batch.shard then
      batch.shard, batch.prefix = shard, run.key_prefix .. ':{' .. shard .. '}:'
    end
    if index == 1 then
      run_each(starters)
    end
    -- An answer is packed at once, since a later call may change the tables that it refers to.
    answers[index] = pack(answer(script, run, arguments))
  end
  if not is_paused then
    run_each(finishers)
  elseif not pcall(run_each, finishers) or was_blocked then
    return all_paused(run)
  end
  return { now_ms = batch.now_ms, answers = answers, notifications = notifications.send(run) }
end

-- Returns the function that makes one run: it calls `handler` with the arguments of each call.
--
-- A change that is lost halts the store until an admin resumes it. If a script's changes matter only for a time,
-- `matters_until(arguments, value)` gives the end of that time for each success, or nil for one that has no end.
function batch.serve(handler, matters_until)
  local script = { handler = handler, matters_until = matters_until }
  return function(keys, arguments)
    local run, time = cmsgpack.unpack(arguments[1]), call('TIME')
    batch.now_us = time[1] * 1000000 + time[2]
    batch.now_ms = math.floor(batch.now_us / 1000)
    if batch.now_ms > run.deadline_ms then
      return pack({ late = { now_ms = batch.now_ms } })
    end
    local store = metadata.open(keys, run)
    batch.format_key = keys[1]
    if store.other_format then
      return pack(store)
    end
    batch.losses = run.seen and losses.open(store, run.seen, batch.now_us)
    local ran = answer_calls(script, run, store)
    ran.found = batch.losses and losses.close(batch.losses, keys[2], writes > 0)
    return pack({ ran = ran })
  end
end

return batch
