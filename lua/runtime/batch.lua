-- The entry point of every script. One run serves a batch of calls, all at one reading of the clock.
--
-- Rust and Lua exchange MessagePack, so every value has a name and integers stay exact. The other
-- side is `src/store/call.rs` for the input, and `src/store/reply.rs` for the output.
--
-- KEYS     see `metadata.lua`
-- ARGV[1]  { key_prefix, instance, deadline_ms, calls, shards }; `shards` has the hash tag of each call
-- Returns  { ran = { now_ms, answers, notifications, revision } }, { late = { now_ms } } or { other_format = text }
--
-- An answer is a name, such as 'not_held', or a name with a value, such as { ok = hold }.

local metadata = require('runtime.metadata')
local notifications = require('runtime.notifications')

local call, format, pack = redis.call, string.format, cmsgpack.pack
local run = cmsgpack.unpack(ARGV[1])
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now_ms = math.floor(now_us / 1000)
local finishers, writes = {}, 0
-- Whether the run has a call for a shard that a backup has paused, and whether it then tried to write.
local is_paused, was_blocked = false, false

local batch = {
  now_us = now_us,
  now_ms = now_ms,
  -- The id of the instance that sent this run.
  instance = run.instance,
  -- How many steps of clean-up this run may still take. Its calls share them, so that no run blocks
  -- the store for long. A call that needs more answers 'again', and Rust then repeats it.
  budget = 400,
  read = call,
  -- notify(audience, topic, value) adds to the message for one instance, or for 'all'.
  notify = notifications.add,
}

-- Sets the hash tag of the present call's shard, and the start of every key that the call may touch.
local function enter(shard)
  batch.shard, batch.prefix = shard, run.key_prefix .. ':{' .. shard .. '}:'
end

-- A module may read a key while it loads, before the first call.
enter(run.shards[1])

-- Writes an integer as text. Lua's own conversion keeps 14 digits, which would corrupt a fence.
function batch.digits(number)
  return format('%d', number)
end

function batch.write(...)
  if is_paused then
    was_blocked = true
    error('paused')
  end
  local reply = call(...)
  writes = writes + 1
  return reply
end

-- Tells the requests that watch something, on any instance, to read it again.
function batch.announce(kind, name)
  batch.notify('all', 'changed', { kind = kind, name = name })
end

-- Runs `finisher` after the last call. This lets the calls of a run share one write.
function batch.at_end(finisher)
  finishers[#finishers + 1] = finisher
end

local function answer(handler, arguments)
  local writes_before = writes
  -- A key that another program overwrote fails the calls that touch it, and no others.
  local ok, result = pcall(handler, arguments)
  if ok then
    return result
  end
  local why = type(result) == 'table' and result.err or tostring(result)
  return writes > writes_before and { failed_midway = why } or { failed = why }
end

local function finish()
  for _, finisher in ipairs(finishers) do
    finisher()
  end
end

-- Calls `handler` with the arguments of each call. A script returns what this returns.
function batch.serve(handler)
  if now_ms > run.deadline_ms then
    return pack({ late = { now_ms = now_ms } })
  end
  local store = metadata.open(run)
  if store.other_format then
    return pack(store)
  end
  is_paused = store.is_paused

  local answers = {}
  for index, arguments in ipairs(run.calls) do
    if run.shards[index] ~= batch.shard then
      enter(run.shards[index])
    end
    -- An answer is packed at once, since a later call may change the tables that it refers to.
    answers[index] = pack(answer(handler, arguments))
  end
  local ran = { now_ms = now_ms, answers = answers, revision = store.revision }
  if not is_paused then
    finish()
  elseif not pcall(finish) or was_blocked then
    -- Nothing was written, so no answer holds. Rust sends the calls again.
    for index = 1, #answers do
      answers[index] = pack('paused')
    end
    return pack({ ran = ran })
  end
  if writes > 0 then
    metadata.raise(store.revision)
  end
  ran.notifications = notifications.send(run)
  return pack({ ran = ran })
end

return batch
