-- Runs a script's transition once for each call in ARGV, all at one reading of the clock.
--
-- KEYS: the format version (and in a Cluster a key that never exists)
-- ARGV: key prefix, instance, deadline_ms, then for each call: area tag, count, arguments
-- Reply: ran, now_ms, notices for this instance, then for each call: count, the values of its answer
--        late, now_ms | newer, now_ms, version

local FORMAT = '1'
local call, format = redis.call, string.format
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now_ms = math.floor(now_us / 1000)
local mail, finishers, wrote = {}, {}, false

local batch = {
  now_us = now_us,
  now_ms = now_ms,
  -- The same, as text.
  now = format('%d', now_ms),
  instance = ARGV[2],
  -- The start of every key that the present call may touch.
  area = '',
  -- Steps of clearing up that this run may still take. All its calls share them, so that no run
  -- blocks the store for long; a call that needs more answers `again`.
  budget = 400,
  read = call,
}

-- Concatenation keeps 14 digits, which would corrupt a fence or a quantity.
function batch.digits(number)
  return format('%d', number)
end

function batch.write(...)
  local reply = call(...)
  wrote = true
  return reply
end

-- Sends a line to one instance, or to 'all'.
function batch.notify(audience, line)
  local lines = mail[audience]
  if lines then
    lines[#lines + 1] = line
  else
    mail[audience] = { line }
  end
end

-- For state that the calls of a run share and that is written once.
function batch.at_end(finisher)
  finishers[#finishers + 1] = finisher
end

function batch.serve(transition)
  if now_ms > tonumber(ARGV[3]) then
    return { 'late', now_ms }
  end
  local version = call('GET', KEYS[1])
  if not version then
    call('SET', KEYS[1], FORMAT)
  elseif version ~= FORMAT then
    return { 'newer', now_ms, version }
  end

  local reply, arguments, prefix = { 'ran', now_ms, '' }, ARGV, ARGV[1]
  local at, count = 4, #arguments
  while at < count do
    local last = at + 1 + arguments[at + 1]
    batch.area, wrote = prefix .. ':{' .. arguments[at] .. '}:', false
    -- A key that another program overwrote fails its own calls, and no others.
    local ok, answer = pcall(transition, unpack(arguments, at + 2, last))
    if not ok then
      local why = type(answer) == 'table' and answer.err or tostring(answer)
      answer = { wrote and 'failed_midway' or 'failed', why }
    end
    -- Flat, since Redis probes every table of a reply for the marks of its special types.
    local start = #reply + 1
    reply[start] = #answer
    for index = 1, #answer do
      reply[start + index] = answer[index]
    end
    at = last + 1
  end

  for index = 1, #finishers do
    finishers[index]()
  end
  for audience, lines in pairs(mail) do
    if audience == batch.instance then
      reply[3] = table.concat(lines, '\n')
    else
      -- A notice is only a hint, so an ACL that forbids it must not fail the change.
      pcall(call, 'PUBLISH', prefix .. ':to:' .. audience, table.concat(lines, '\n'))
    end
  end
  return reply
end

return batch
