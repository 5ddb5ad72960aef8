PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
-- On macOS a plain fsync stops at the drive's cache.
PRAGMA fullfsync = ON;
PRAGMA cache_size = -65536;
PRAGMA wal_autocheckpoint = 8192;

CREATE TABLE IF NOT EXISTS strings (
    key BLOB PRIMARY KEY,
    value BLOB NOT NULL,
    expires_ms INTEGER
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS strings_by_expiry ON strings (expires_ms) WHERE expires_ms IS NOT NULL;

CREATE TABLE IF NOT EXISTS hashes (
    key BLOB,
    field BLOB,
    value BLOB NOT NULL,
    PRIMARY KEY (key, field)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS sorted_sets (
    key BLOB,
    member BLOB,
    score INTEGER NOT NULL,
    PRIMARY KEY (key, member)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS sorted_sets_by_score ON sorted_sets (key, score, member);
