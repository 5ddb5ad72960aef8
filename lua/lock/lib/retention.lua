-- How long a name's history is kept: for the longest time that a grant has asked for.
-- So a later caller cannot erase what an earlier one asked to keep.

local claims = require('lock.lib.claims')
local history = require('lock.lib.history')

local retention = {}

-- Saves the settings, with the claim that has just been settled, if any has.
local function save(name, settings, claim)
  settings.keep_ms = math.max(settings.keep_ms, claim and claim.value or 0)
  settings.claims = settings.claims[1] and settings.claims or nil
  history.save(name, settings)
end

function retention.claim(call)
  local settings = history.find(call.name) or history.start(call.name, call.history_ms)
  if call.history_ms > settings.keep_ms then
    settings.claims = settings.claims or {}
    save(call.name, settings, claims.add(settings.claims, call.request, call.history_ms))
    return true
  end
end

function retention.settle(name, request)
  local settings = history.find(name)
  local claim = settings and claims.settle(settings.claims or {}, request)
  return claim and save(name, settings, claim)
end

function retention.withdraw(call)
  local settings = history.find(call.name)
  if settings and claims.remove(settings.claims or {}, call.request) then
    save(call.name, settings)
    history.expire(call.name, settings)
  end
end

return retention
