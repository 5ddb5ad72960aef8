-- Each thread is one caller that sends two POST or PUT requests in turn, each with an API key and an Idempotency-Key.
-- Arguments: the key, then method, path and body of each request. Each # becomes a number that no other pair has.
require('common')

local templates, answered = {}, 0

function init(arguments)
  for step = 0, 1 do
    local method, path, body = unpack(arguments, 2 + 3 * step)
    local headers = { Authorization = 'Bearer ' .. arguments[1], ['Idempotency-Key'] = 'step-' .. step .. '-#' }
    templates[step] = string.gsub(wrk.format(method, path, headers, body), '#', '##########')
  end
end

function request()
  local number = string.format('%02d%08d', caller, answered / 2)
  return (string.gsub(templates[answered % 2], '##########', number))
end

function response()
  answered = answered + 1
end
