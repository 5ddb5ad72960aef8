#!lua flags=allow-oom
-- A write for WAIT to wait on, which a full Redis accepts too.
--
-- KEYS[1]  the key `probe` of any shard on this node
return redis.call('SET', KEYS[1], '1')
