-- One row for each shard of each key prefix. A shard that has no row has never been written.
CREATE TABLE IF NOT EXISTS lockstock_shards (
    -- Stands for the key prefix.
    store integer,
    shard integer,
    -- The version of these tables. An instance refuses one that is newer than it knows.
    layout integer NOT NULL,
    -- A new random number after every change. A counter could repeat after a failover that lost commits.
    version bigint NOT NULL,
    -- The clock at the shard's last commit, in Unix microseconds.
    clock_us bigint NOT NULL,
    PRIMARY KEY (store, shard)
) WITH (fillfactor = 20, vacuum_truncate = false);

-- One row for each string, each field of a hash and each member of a sorted set.
CREATE TABLE IF NOT EXISTS lockstock_entries (
    key bytea,
    -- Empty for a string.
    member bytea,
    -- Null in a sorted set.
    value bytea,
    score bigint,
    expires_ms bigint,
    kind text NOT NULL CHECK (kind IN ('string', 'hash', 'set')),
    PRIMARY KEY (key, member)
) WITH (
    -- Most rows live for seconds. The default would wait until a fifth of the table is dead.
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_limit = 2000,
    -- Truncating would lock the table.
    vacuum_truncate = false,
    -- The spare room lets a counter be rewritten without touching an index.
    fillfactor = 80
);
CREATE INDEX IF NOT EXISTS lockstock_entries_by_score
    ON lockstock_entries (key, score, member) WHERE score IS NOT NULL;
CREATE INDEX IF NOT EXISTS lockstock_entries_by_expiry
    ON lockstock_entries (expires_ms) WHERE expires_ms IS NOT NULL;
