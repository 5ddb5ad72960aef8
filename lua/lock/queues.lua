#!lua flags=allow-oom
-- Gives the length of the queue for a part of one shard's locks that have one.
--
-- Arguments: after (how many of them earlier calls have read), prefixes, search (optional, in lower case)
-- Answers: ok = { found = list of { name, waiters }, stopped_at }; that is the `after` of the next call, if needed

local batch = require('runtime.batch')
local has_prefix = require('runtime.has_prefix')
local scan = require('lock.lib.scan')
local state = require('lock.lib.state')

local MOST = 500

local function is_wanted(call, name)
  return has_prefix(name, call.prefixes) and (not call.search or scan.matches(name, call.search))
end

return batch.serve(function(call)
  local first, last = batch.digits(call.after), batch.digits(call.after + MOST - 1)
  local names, found = batch.read('ZRANGE', batch.prefix .. 'awaited', first, last), {}
  local visited = scan.visit(names, function(name)
    found[#found + 1] = is_wanted(call, name) and { name = name, waiters = state.load(name).waiters } or nil
  end)
  return { ok = { found = found, stopped_at = (visited < #names or #names == MOST) and call.after + visited or nil } }
end)
