-- What a script may use both on Redis and on the embedded store.
std = "lua51"
read_globals = { "redis", "cmsgpack", "KEYS", "ARGV" }
max_line_length = 120
exclude_files = { "target" }

-- wrk calls these, and provides the table.
files["bench"] = { globals = { "wrk", "setup", "init", "request", "response", "done", "caller", "excused" } }
