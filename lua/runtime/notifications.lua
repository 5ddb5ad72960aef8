-- The messages of one run, which `src/store/notifications.rs` reads.

local pack = cmsgpack.pack
local notifications, messages = {}, {}

function notifications.clear()
  messages = {}
end

-- Adds `value` to the list `topic` in the message for one instance, or for 'all'.
function notifications.add(audience, topic, value)
  local topics = messages[audience] or {}
  local values = topics[topic] or {}
  messages[audience], topics[topic], values[#values + 1] = topics, values, value
end

-- Publishes the messages for other instances, and returns the one for the instance that sent the run.
function notifications.send(run)
  local own
  for audience, topics in pairs(messages) do
    if audience == run.instance then
      own = pack(topics)
    else
      -- A notification is only a hint, so an ACL that forbids it must not fail the change.
      pcall(redis.call, 'PUBLISH', run.key_prefix .. ':to:' .. audience, pack(topics))
    end
  end
  return own
end

return notifications
