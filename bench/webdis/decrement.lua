-- The least that cannot oversell: two commands.
--
-- Keys: count. Arguments: amount
if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[1]) then
  return -1
end
return redis.call('DECRBY', KEYS[1], ARGV[1])
