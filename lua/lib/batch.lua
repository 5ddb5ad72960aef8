-- Positional arguments and answers, for the scripts that do not use names yet.

local runtime = require('runtime.batch')

local batch = { now = runtime.digits(runtime.now_ms), announce = runtime.announce }

function batch.notify(audience, line)
  runtime.notify(audience, 'lines', line)
end

function batch.serve(transition)
  return runtime.serve(function(arguments)
    batch.area = runtime.prefix
    local values = transition(unpack(arguments))
    local name = table.remove(values, 1)
    return { [name] = values }
  end)
end

for name, value in pairs(runtime) do
  batch[name] = batch[name] or value
end

return batch
