//! Orders of arrival at one RedLock node that no proxy can arrange.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use serde_json::{Value, json};

use crate::store::{Script, Shard, Store};

static ACQUIRE: Script = Script::new("redlock/acquire");
static TAKE_TURN: Script = Script::new("redlock/take_turn");
static RELEASE: Script = Script::new("redlock/release");
static EVICT: Script = Script::new("redlock/evict");

const NOW_US: u64 = 1_800_000_000_000_000;

/// Takes a turn for the token `id`, and says whether it then gets a hold under `fence`.
async fn is_granted(store: &Store, id: &str, fence: u64) -> bool {
    let call = json!({"name": "a", "id": id, "request": id, "ttl_ms": 1000, "max_waiters": 9, "mode": "shared", "fence": fence});
    let attempt = async |script: &'static Script| -> Value {
        store.run(script.call(Shard::GLOBAL, &call)).await.unwrap().variant().unwrap()
    };
    assert!(attempt(&TAKE_TURN).await["ready"].is_object());
    attempt(&ACQUIRE).await["ok"]["fence"] == fence
}

#[tokio::test]
async fn a_copy_of_a_hold_that_arrives_after_its_end_is_refused() {
    let (fence, up_to_fence) = (NOW_US - 9, NOW_US - 5);
    let release = json!({"name": "a", "id": "t", "up_to_fence": up_to_fence});
    let eviction = json!({"name": "a", "all": true, "evicted": 0, "up_to_fence": up_to_fence});
    for (script, call, spares_others) in [(&RELEASE, release, true), (&EVICT, eviction, false)] {
        let store = Store::on_virtual_clock(Arc::new(AtomicU64::new(NOW_US)));
        store.run(script.call(Shard::GLOBAL, &call)).await.unwrap();
        assert!(!is_granted(&store, "t", fence).await);
        assert_eq!(is_granted(&store, "other", fence + 1).await, spares_others);
        assert!(is_granted(&store, "t", up_to_fence + 1).await);
    }
}
