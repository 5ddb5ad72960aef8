//! On the embedded store, acknowledged means on disk.

use std::cell::Cell;

use super::steps::*;

#[tokio::test]
async fn kill_nine_under_load_loses_no_acknowledged_write() {
    const CALLERS: i64 = 16;
    let mut service = Service::embedded().await;
    let client = service.client();
    client.put("/stock/mug").form("quantity=0").await.expect(201);
    let mut stored = 0;
    for round in 0..3 {
        let acknowledged = Cell::new(0);
        let callers = (0..CALLERS).map(async |caller| {
            let mut last = None;
            for n in 0.. {
                let name = format!("{round}-{caller}-{n}");
                let Ok(added) = client.post("/stock/mug/increment").try_send().await else { break };
                added.ok();
                acknowledged.set(acknowledged.get() + 1);
                let Ok(grant) =
                    client.post(format!("/locks/{name}")).form("ttl=10m").try_send().await
                else {
                    break;
                };
                last = Some(grant.ok());
            }
            last
        });
        let crash = async {
            eventually("the load is under way", async || acknowledged.get() > 100).await;
            service.kill();
        };
        let (last_grants, ()) = tokio::join!(join_all(callers), crash);
        service.restart().await;

        // Each caller had at most one request unanswered.
        let (least, found) =
            (stored + acknowledged.get(), client.get("/stock/mug").await.ok().int("quantity"));
        assert!(
            (least..=least + CALLERS).contains(&found),
            "{least} were acknowledged, {found} are there"
        );
        stored = found;
        for grant in last_grants.into_iter().flatten() {
            let renewal = client
                .post(format!("/locks/{}/renew", grant.str("name")))
                .token(grant.str("token"));
            renewal.await.ok().has(json!({"fence": grant["fence"]}));
        }
    }
}

#[tokio::test]
async fn a_second_process_on_the_same_folder_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let launch = || Service::launch().args(["--data-dir".as_ref(), folder.path()]);
    let first = launch().start().await;
    let (status, message) = launch().refused().await;
    assert_eq!((status.code(), message.lines().count()), (Some(1), 1), "{message}");
    assert!(message.contains(folder.path().to_str().unwrap()), "{message}");
    first.post("/locks/a").await.ok();
}

on_every_store!(everything_outlives_the_instances);

async fn everything_outlives_the_instances(d: &mut Deployment) {
    let lock = Lock::new(d, "a");
    let grant = lock.hold("t", "").await;
    create_sku(d, "mug", "quantity=10").await;
    let sale = |d: &Deployment| d.a.post("/stock/mug/decrement").idempotency_key("k");
    sale(d).await.ok();
    let kept = reserve(d, &[("mug", 2)], json!({})).await;
    d.a.put("/latches/a").form("count=2").await.expect(201);
    reserve(d, &[("mug", 7)], json!({"ttl": "300ms"})).await;

    d.services.iter_mut().for_each(Service::kill);
    sleep_ms(310).await;
    join_all(d.services.iter_mut().map(Service::restart)).await;

    // The short reservation ended while nothing ran.
    assert_stock(d, "mug", 9, 2).await;
    assert!(is_replay(&sale(d).await.ok()));
    d.b.post(kept + "/commit").await.ok();
    lock.renew("t", "").await.ok().has(json!({"fence": grant["fence"]}));
    d.b.get("/latches/a").await.ok().has(json!({"remaining": 2}));
}
