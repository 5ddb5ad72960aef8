-- Numbers the threads, and ends wrk's output with a line of JSON.
local threads = 0

function setup(thread)
  threads = threads + 1
  thread:set('caller', threads)
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests":%d,"rate":%f,"p50_ms":%f,"p99_ms":%f,"max_ms":%f,"failures":%d}\n',
    summary.requests, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, latency.max / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
