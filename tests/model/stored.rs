//! A store on a virtual clock whose data a test can read, entry by entry.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rusqlite::Connection;

use crate::store::{Changes, Store};

const ENTRIES: &str = "
    SELECT key, CAST(coalesce(expires_ms, '') AS BLOB), value FROM strings
        WHERE expires_ms IS NULL OR expires_ms >= ?
    UNION ALL SELECT key, field, value FROM hashes
    UNION ALL SELECT key, member, CAST(score AS BLOB) FROM sorted_sets";

/// The values by key, and then by field, member or time of expiry.
pub type Entries = BTreeMap<(String, String), Vec<u8>>;

pub struct Stored {
    database: Connection,
    clock: Arc<AtomicU64>,
}

impl Stored {
    pub fn open(clock: &Arc<AtomicU64>) -> (Store, Self) {
        let address = format!("file:{:x}?mode=memory&cache=shared", rand::random::<u128>());
        let connect = || Connection::open(&address).unwrap();
        let stored = Self { database: connect(), clock: clock.clone() };
        (Store::in_database(connect(), clock.clone()), stored)
    }

    /// All that has not expired, but for the store's own count of its writes.
    pub fn entries(&self) -> Entries {
        // The journal is applied in a transaction that is then rolled back.
        let database = self.database.unchecked_transaction().unwrap();
        Changes::read(&database).unwrap().apply(&database).unwrap();
        let now_ms = (self.clock.load(Ordering::SeqCst) / 1000) as i64;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let mut statement = database.prepare_cached(ENTRIES).unwrap();
        let rows = statement
            .query_map([now_ms], |row| Ok(((text(row.get(0)?), text(row.get(1)?)), row.get(2)?)));
        let is_data = |key: &str| !key.ends_with(":revision") && !key.ends_with(":format");
        rows.unwrap().map(Result::unwrap).filter(|((key, _), _)| is_data(key)).collect()
    }

    /// Fails if a key for which `is_meant` is true differs from `before`. Returns the entries.
    #[track_caller]
    pub fn assert_unchanged(&self, before: &Entries, is_meant: impl Fn(&str) -> bool) -> Entries {
        let after = self.entries();
        for entry in before.keys().chain(after.keys()).filter(|(key, _)| is_meant(key)) {
            if before.get(entry) != after.get(entry) {
                let show = |all: &Entries| all.get(entry).map(|it| it.escape_ascii().to_string());
                panic!("a refusal changed {entry:?} from {:?} to {:?}", show(before), show(&after));
            }
        }
        after
    }
}
