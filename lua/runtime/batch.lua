-- The entry point of every script. One run serves a batch of calls, all at one reading of the clock.
--
-- Rust and Lua exchange MessagePack, so every value has a name and integers stay exact. The other
-- side is `src/store/call.rs` for the input, and `src/store/reply.rs` for the output.
--
-- KEYS[1]  the key of the format version
-- ARGV[1]  { key_prefix, instance, deadline_ms, calls, shards }; `shards` has the hash tag of each call
-- Returns  { ran = { now_ms, answers, notifications } }, { late = { now_ms } } or { other_format = version }
--
-- An answer is a name, such as 'not_held', or a name with a value, such as { ok = hold }.

local FORMAT, PREVIOUS_FORMAT = '2', '1'
local call, format, pack = redis.call, string.format, cmsgpack.pack
local run = cmsgpack.unpack(ARGV[1])
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now_ms = math.floor(now_us / 1000)
local notifications, finishers, has_written = {}, {}, false

local batch = {
  now_us = now_us,
  now_ms = now_ms,
  -- The id of the instance that sent this run.
  instance = run.instance,
  -- The hash tag of the present call's shard, and the start of every key that the call may touch.
  shard = '',
  prefix = '',
  -- How many steps of clean-up this run may still take. Its calls share them, so that no run blocks
  -- the store for long. A call that needs more answers 'again', and Rust then repeats it.
  budget = 400,
  read = call,
}

-- Writes an integer as text. Lua's own conversion keeps 14 digits, which would corrupt a fence.
function batch.digits(number)
  return format('%d', number)
end

function batch.write(...)
  local reply = call(...)
  has_written = true
  return reply
end

-- Adds `value` to the list `topic` in the message for one instance, or for 'all'.
function batch.notify(audience, topic, value)
  local topics = notifications[audience] or {}
  local values = topics[topic] or {}
  notifications[audience], topics[topic], values[#values + 1] = topics, values, value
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
  has_written = false
  -- A key that another program overwrote fails the calls that touch it, and no others.
  local ok, result = pcall(handler, arguments)
  if ok then
    return result
  end
  local why = type(result) == 'table' and result.err or tostring(result)
  return has_written and { failed_midway = why } or { failed = why }
end

-- Publishes the messages for other instances, and returns the one for this instance.
local function send_notifications()
  local own
  for audience, topics in pairs(notifications) do
    if audience == run.instance then
      own = pack(topics)
    else
      -- A notification is only a hint, so an ACL that forbids it must not fail the change.
      pcall(call, 'PUBLISH', run.key_prefix .. ':to:' .. audience, pack(topics))
    end
  end
  return own
end

-- Calls `handler` with the arguments of each call. A script returns what this returns.
function batch.serve(handler)
  if now_ms > run.deadline_ms then
    return pack({ late = { now_ms = now_ms } })
  end
  local version = call('GET', KEYS[1])
  if not version or version == PREVIOUS_FORMAT then
    -- The scripts read the records of both formats. From here on, older instances refuse the store.
    call('SET', KEYS[1], FORMAT)
  elseif version ~= FORMAT then
    return pack({ other_format = version })
  end

  local answers = {}
  for index, arguments in ipairs(run.calls) do
    local shard = run.shards[index]
    if shard ~= batch.shard then
      batch.shard, batch.prefix = shard, run.key_prefix .. ':{' .. shard .. '}:'
    end
    -- An answer is packed at once, since a later call may change the tables that it refers to.
    answers[index] = pack(answer(handler, arguments))
  end
  for _, finisher in ipairs(finishers) do
    finisher()
  end
  return pack({ ran = { now_ms = now_ms, answers = answers, notifications = send_notifications() } })
end

return batch
