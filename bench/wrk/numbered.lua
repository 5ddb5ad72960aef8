-- Arguments: method, path, body. Each # becomes the number of the request, always 8 digits long.
require('common')

local template, number = nil, 10000000

function init(arguments)
  local function widened(text)
    return text and (string.gsub(text, '#', '########'))
  end
  template = wrk.format(arguments[1], widened(arguments[2]), nil, widened(arguments[3]))
end

function request()
  number = number + 1
  return (string.gsub(template, '########', number))
end
