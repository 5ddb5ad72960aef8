//! Many callers on one lock.

use std::cell::Cell;

use crate::api::steps::*;

on_every_store!(
    no_update_is_lost,
    a_release_that_races_a_new_waiter_wakes_it,
    readers_never_overlap_a_writer
);

async fn no_update_is_lost(d: &Deployment) {
    let (counter, last_fence) = (Cell::new(0), Cell::new(0));
    join_all((0..16).map(async |caller| {
        let client = d.via(caller);
        for _ in 0..200 {
            let grant = client.post("/locks/counter").form("wait=1m&ttl=1m").await.ok();
            assert!(grant.int("fence") > last_fence.replace(grant.int("fence")));
            let read = counter.get();
            // A round trip between the read and the write leaves room for a second holder.
            client.get("/healthz").await;
            counter.set(read + 1);
            client.delete("/locks/counter").token(grant.str("token")).await.ok();
        }
    }))
    .await;
    assert_eq!(counter.get(), 16 * 200);
}

/// No one else touches these locks, so a waiter that missed its release would time out.
async fn a_release_that_races_a_new_waiter_wakes_it(d: &Deployment) {
    join_all((0..16).map(async |n| {
        let lock = Lock::new(d, &format!("race-{n}"));
        lock.hold("t0", "").await;
        for round in 0..130 {
            let mut calls = [
                lock.acquire(&format!("t{}", round + 1), "wait=20s"),
                lock.release(&format!("t{round}"), ""),
            ];
            calls.rotate_left(round % 2);
            let replies = all(calls).await;
            assert_eq!(count(&replies, 200), 2, "{replies:?}");
        }
    }))
    .await;
}

async fn readers_never_overlap_a_writer(d: &Deployment) {
    let (readers, writers) = (Cell::new(0), Cell::new(0));
    join_all((0..12).map(async |caller| {
        let (mode, inside) =
            if caller % 3 == 0 { ("exclusive", &writers) } else { ("shared", &readers) };
        let client = d.via(caller);
        for _ in 0..30 {
            let grant =
                client.post("/locks/a").form(format!("wait=1m&ttl=1m&mode={mode}")).await.ok();
            inside.set(inside.get() + 1);
            assert!(writers.get() == 0 || writers.get() + readers.get() == 1);
            client.get("/healthz").await;
            inside.set(inside.get() - 1);
            client.delete("/locks/a").token(grant.str("token")).await.ok();
        }
    }))
    .await;
}
