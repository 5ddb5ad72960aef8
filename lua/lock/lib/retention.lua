-- How long a name's history is kept: for the longest time that a grant has asked for.
-- So a later caller cannot erase what an earlier one asked to keep.
--
-- A waiter's wish counts only for as long as it has its place, since it may yet be refused.

local claims = require('lock.lib.claims')
local history = require('lock.lib.history')

-- Far from the most that a list may have, so that no waiter's claim is ever settled to make room.
local MOST_FOR_PLACES = 32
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

function retention.claim_for_place(call)
  local settings = history.find(call.name)
  if #(settings and settings.claims or {}) < MOST_FOR_PLACES then
    retention.claim({ name = call.name, request = 'place ' .. call.id, history_ms = call.history_ms })
  end
end

-- The events stay until the next sweep, so a grant or a waiter that follows in this step keeps them.
function retention.withdraw_for_place(name, id)
  local settings = history.find(name)
  if settings and claims.remove(settings.claims or {}, 'place ' .. id) then
    save(name, settings)
    history.mark_due(name)
  end
end

return retention
