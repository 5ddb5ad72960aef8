#!lua flags=allow-oom
-- A write for WAIT to wait on, which a full Redis accepts too.
--
-- Keys: the mark
return redis.call('SET', KEYS[1], '1')
