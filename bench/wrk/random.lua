-- Arguments: method, a format for the path, and the bound of the random number that goes into it.
require('common')

local template, bound

function init(arguments)
  template, bound = wrk.format(arguments[1], arguments[2]), tonumber(arguments[3])
end

function request()
  return string.format(template, math.random(0, bound - 1))
end
