//! Pools of named members.

use crate::api::steps::*;

on_every_store!(
    members_are_given_out_and_shown,
    a_waiter_is_passed_only_for_other_members,
    a_pool_is_resized_while_in_use,
    the_whole_pool_is_the_members_at_the_grant,
    a_long_queue_is_pruned,
    pools_are_listed_and_deleted,
    bad_pool_requests_are_refused,
);

async fn set(d: &Deployment, fields: &str) -> Reply {
    d.a.put("/pools/sites").form(fields).await
}

fn take(d: &Deployment, token: &str, fields: &str) -> Call {
    d.b.post(format!("/pools/sites/acquire?ttl=10m&owner={token}")).token(token).form(fields)
}

async fn queue(d: &Deployment, token: &str, fields: &str) -> Pending {
    let pending = take(d, token, &format!("{fields}&wait=20s")).spawn();
    let lock = Lock::new(d, "sites");
    eventually("it waits", async || lock.waiters().await.contains(&token.into())).await;
    pending
}

async fn members_are_given_out_and_shown(d: &Deployment) {
    let lock = Lock::new(d, "sites");
    set(d, "members=red&members=blue&members=red&members=green").await.expect(201);
    take(d, "one", "member=blue").await.ok().has(json!({"members": ["blue"], "slot": null}));
    take(d, "three", "permits=3").await.problem(409, "lock_busy");
    let two = json!({"members": ["red", "green"]});
    take(d, "two", "permits=2").await.ok().has(two.clone());
    take(d, "two", "permits=2").await.ok().has(two.clone());
    take(d, "two", "member=blue").await.problem(409, "upgrade_refused");
    lock.acquire("reader", "mode=shared").await.problem(409, "slots_mismatch");
    lock.renew("two", "").await.ok().has(two.clone());
    lock.release("one", "").await.ok();
    lock.view().await.has(json!({"slots": null, "holders": [two]}));
    let members = json!([
        {"name": "red", "held": true, "owner": "two"},
        {"name": "blue", "held": false, "owner": null},
        {"name": "green", "held": true, "owner": "two"},
    ]);
    d.b.get("/pools/sites").await.ok().has(json!({"name": "sites", "members": members}));

    let whole = lock.queue("whole", "").await;
    lock.evict("all=true").await.ok();
    whole.await.ok();
    assert_eq!(d.a.get("/pools/sites").await.ok().each("members", "owner"), ["whole"; 3]);
    take(d, "whole", "mode=exclusive").await.ok().has(json!({"members": ["red", "blue", "green"]}));
}

async fn a_waiter_is_passed_only_for_other_members(d: &Deployment) {
    let lock = Lock::new(d, "sites");
    set(d, "size=3").await.expect(201);
    take(d, "holder", "member=0").await.ok();
    let named = queue(d, "named", "member=0").await;
    take(d, "passer", "").await.ok().has(json!({"members": ["1"]}));
    let pair = queue(d, "pair", "permits=2").await;
    take(d, "late", "member=2").await.problem(409, "lock_busy");
    lock.view().await.has(json!({"waiters": [{"member": "0"}, {"permits": 2}]}));
    lock.release("holder", "").await.ok();
    named.await.ok().has(json!({"members": ["0"]}));
    lock.release("passer", "").await.ok();
    pair.await.ok().has(json!({"members": ["1", "2"]}));
}

async fn a_pool_is_resized_while_in_use(d: &Deployment) {
    let lock = Lock::new(d, "sites");
    set(d, "members=a").await.expect(201);
    take(d, "holder", "").await.ok();
    let next = queue(d, "next", "").await;
    set(d, "members=a&members=b").await.ok();
    next.await.ok().has(json!({"members": ["b"]}));

    let doomed = [queue(d, "named", "member=a").await, queue(d, "pair", "permits=2").await];
    let last = queue(d, "last", "").await;
    set(d, "members=b").await.ok().has(json!({"members": [{"name": "b"}]}));
    for waiter in doomed {
        waiter.await.problem(409, "no_such_member");
    }
    take(d, "holder", "").await.ok().has(json!({"members": ["a"]}));
    lock.release("holder", "").await.ok();
    assert_eq!(lock.waiters().await, ["last"]);
    lock.release("next", "").await.ok();
    last.await.ok().has(json!({"members": ["b"]}));
}

async fn the_whole_pool_is_the_members_at_the_grant(d: &Deployment) {
    set(d, "members=a").await.expect(201);
    take(d, "holder", "").await.ok();
    let whole = queue(d, "whole", "mode=exclusive").await;
    set(d, "members=a&members=b").await.ok();
    Lock::new(d, "sites").release("holder", "").await.ok();
    whole.await.ok().has(json!({"members": ["a", "b"]}));
}

async fn a_long_queue_is_pruned(d: &Deployment) {
    set(d, "size=1000").await.expect(201);
    let all_of_them = take(d, "holder", "permits=1000").await.ok();
    assert_eq!(all_of_them["members"].as_array().unwrap().len(), 1000);
    let wish =
        |n: usize| if n.is_multiple_of(2) { format!("member={n}") } else { format!("permits={n}") };
    in_tens((0..240).map(|n| take(d, &format!("w{n}"), &format!("{}&keep_place=1m", wish(n)))))
        .await;
    set(d, "size=2").await.ok();
    let mut left = Lock::new(d, "sites").waiters().await;
    left.sort_by_key(Value::to_string);
    assert_eq!(left, ["w0", "w1"]);
}

async fn pools_are_listed_and_deleted(d: &Deployment) {
    for name in ["sites", "b", "a"] {
        d.a.put(format!("/pools/{name}")).form("size=1").await.expect(201);
    }
    let page = d.b.get("/pools?limit=2").await.ok();
    assert_eq!(page.each("items", "name"), ["a", "b"]);
    let rest = d.a.get(format!("/pools?cursor={}", page.str("next_cursor"))).await.ok();
    rest.has(
        json!({"items": [{"name": "sites", "members": [{"name": "0"}]}], "next_cursor": null}),
    );

    take(d, "t", "").await.ok();
    d.a.delete("/pools/sites").await.problem(409, "lock_busy");
    Lock::new(d, "sites").release("t", "").await.ok();
    for _ in 0..2 {
        d.a.delete("/pools/sites").await.expect(204);
    }
    assert_eq!(d.b.get("/pools").await.ok().each("items", "name"), ["a", "b"]);
    for call in [d.b.get("/pools/sites"), take(d, "t", ""), take(d, "t", "mode=exclusive")] {
        assert!(call.await.problem(404, "unknown_pool").str("detail").contains("PUT /pools/"));
    }
}

async fn bad_pool_requests_are_refused(d: &Deployment) {
    for fields in ["", "size=1&members=a", "size=0", "size=1001"] {
        set(d, fields).await.invalid(&["size"]);
    }
    let pool = set(d, "members=a,b").await.expect(201);
    assert!(pool["warnings"][0].as_str().unwrap().contains("looks like a list"), "{pool:?}");
    take(d, "t", "permits=2&member=a").await.invalid(&["permits", "member"]);
    for fields in ["member=a", "permits=2&wait=20s"] {
        take(d, "t", fields).await.problem(409, "no_such_member");
    }
}
