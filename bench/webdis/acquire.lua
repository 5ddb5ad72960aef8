-- About the least that a fair, fenced, listable lock can do: seven commands.
--
-- Keys: lock, queue, fence counter, names. Arguments: token, ttl_ms
local now = redis.call('TIME')[1]
if redis.call('EXISTS', KEYS[1]) == 1 or redis.call('ZCARD', KEYS[2]) > 0 then
  return 0
end
local fence = redis.call('INCR', KEYS[3])
redis.call('HSET', KEYS[1], 'token', ARGV[1], 'fence', fence)
redis.call('PEXPIRE', KEYS[1], ARGV[2])
redis.call('ZADD', KEYS[4], now, KEYS[1])
return fence
