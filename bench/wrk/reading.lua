-- Repeats one GET. It may be told to try again, or that a wait has run out. Argument: the path.
require('common')

local report, threads, number_thread = done, {}, setup

function setup(thread)
  number_thread(thread)
  threads[#threads + 1] = thread
end

function init(arguments)
  wrk.path, excused = arguments[1], 0
end

function response(status)
  excused = excused + ((status == 409 or status == 429) and 1 or 0)
end

function done(summary, latency)
  for _, thread in ipairs(threads) do
    summary.errors.status = summary.errors.status - thread:get('excused')
    summary.requests = summary.requests - thread:get('excused')
  end
  report(summary, latency)
end
