//! Searching and counting locks, and listing long queues.

use super::steps::*;

on_every_store!(
    a_search_finds_names_and_owners_beyond_the_first_page,
    the_longest_queues_come_first_and_are_counted,
    a_whole_queue_is_listed_in_order,
);

async fn a_search_finds_names_and_owners_beyond_the_first_page(d: &Deployment) {
    // That is more than one call of the script reads.
    hold_neighbours(d, "z-held", 1100).await;
    Lock::new(d, "job-99-9").hold("other", "").await;
    Lock::new(d, "z-held").hold("Ann.B", "").await;
    Lock::new(d, "z-shared").hold("Ann.B", "mode=shared").await;
    Lock::new(d, "job-99-9").acquire("Ann.B", "keep_place=1m").await.problem(409, "lock_busy");
    Lock::new(d, "z-ann.b").hold("other", "").await;
    Lock::new(d, "z-annXb").hold("other", "").await;

    let search = async |query: &str| d.b.get(format!("/locks?{query}")).await.ok();
    assert_eq!(
        search("search=aNN.b").await.each("items", "name"),
        ["job-99-9", "z-ann.b", "z-held", "z-shared"]
    );
    let first = search("search=ann.b&prefix=z&limit=2").await;
    let rest = search(&format!("search=ann.b&prefix=z&cursor={}", first.str("next_cursor"))).await;
    assert_eq!(rest.has(json!({"next_cursor": null})).each("items", "name"), ["z-shared"]);
    d.b.get("/lock-totals")
        .await
        .ok()
        .has(json!({"locks": 1105, "held": 1105, "awaited": 1, "waiters": 1}));
}

async fn the_longest_queues_come_first_and_are_counted(d: &Deployment) {
    for (name, length) in [("a", 1), ("b", 9), ("c", 0), ("d", 3)] {
        let lock = Lock::new(d, name);
        lock.hold("holder", "").await;
        for waiter in 0..length {
            lock.acquire(&format!("waiter-{waiter}"), "keep_place=1m")
                .await
                .problem(409, "lock_busy");
        }
    }
    let longest = async |query| {
        d.b.get(format!("/locks?sort=waiters{query}")).await.ok().each("items", "name")
    };
    assert_eq!(longest("").await, ["b", "d", "a"]);
    assert_eq!(longest("&limit=1").await, ["b"]);
    assert_eq!(longest("&search=waiter-2").await, ["b", "d"]);
    assert_eq!(longest("&prefix=a").await, ["a"]);

    sleep_ms(200).await;
    // The oldest waiter is then not the first in its queue.
    for name in ["a", "b", "d"] {
        Lock::new(d, name)
            .acquire("urgent", "keep_place=1m&priority=5")
            .await
            .problem(409, "lock_busy");
    }
    let totals = d.b.get("/lock-totals").await.ok();
    assert!(
        totals.int("oldest_hold_ms") >= 200 && totals.int("oldest_wait_ms") >= 200,
        "{totals:?}"
    );
    totals.has(json!({"locks": 4, "held": 4, "awaited": 3, "holders": 4, "waiters": 16}));
    eventually("the gauges show it", async || {
        let metrics = d.b.get("/metrics").await.ok().text;
        let gauge = |name| {
            metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok())
        };
        gauge("lockstock_locks_held") == Some(4.0)
            && gauge("lockstock_oldest_hold_seconds") >= Some(0.2)
            && gauge("lockstock_oldest_wait_seconds") >= Some(0.2)
    })
    .await;
}

async fn a_whole_queue_is_listed_in_order(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    for waiter in 0..120 {
        lock.acquire(&waiter.to_string(), &format!("keep_place=1m&priority={}", waiter % 2))
            .await
            .expect(409);
    }
    let first = d.b.get("/locks/a/waiters?limit=50").await.ok();
    let rest =
        d.b.get(format!("/locks/a/waiters?limit=70&cursor={}", first.str("next_cursor")))
            .await
            .ok();
    let owners = [
        first.each("items", "owner"),
        rest.has(json!({"next_cursor": null})).each("items", "owner"),
    ]
    .concat();
    let expected: Vec<_> =
        (1..120).step_by(2).chain((0..120).step_by(2)).map(|it| it.to_string()).collect();
    assert_eq!(owners, expected);
    d.b.get("/locks/free/waiters").await.ok().has(json!({"items": [], "next_cursor": null}));
}
