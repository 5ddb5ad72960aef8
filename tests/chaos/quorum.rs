//! Faults that overlap, against which a hand-set `synchronous_standby_names` is not enough.

use super::{MACHINES, Patroni, Settings};
use crate::support::*;

#[tokio::test]
#[ignore = "part of make chaos"]
async fn a_standby_that_lacks_sales_is_never_promoted() {
    let mut cluster = Patroni::start(Settings { is_synchronous: true, leader_seconds: 10 }).await;
    let primary = cluster.settle().await;
    let [behind, ahead] = [1, 2].map(|step| (primary + step) % MACHINES);
    let service = Service::launch().with_defaults().postgres(&cluster.url()).start().await;
    answered(|| service.put("/stock/mug?quantity=100").idempotency_key("fill")).await.expect(201);

    // One standby reboots, so the other alone confirms these sales.
    cluster.machines[behind].signal(Signal::SIGKILL);
    for sale in 0..10 {
        let key = format!("sale-{sale}");
        answered(|| service.post("/stock/mug/decrement").idempotency_key(&key)).await.ok();
    }
    cluster.machines[ahead].patroni.kill();
    cluster.machines[primary].signal(Signal::SIGKILL);
    cluster.machines[behind].restart();

    let candidate = &cluster.machines[behind];
    eventually("the standby that is behind has stood for election", async || {
        let log = candidate.patroni.stderr();
        log.contains("promoted self") || log.matches("not the healthiest node").count() >= 3
    })
    .await;
    cluster.machines[ahead].restart();
    cluster.followed(primary).await;
    answered(|| service.get("/stock/mug")).await.ok().has(json!({"quantity": 90}));
}

/// Repeats a request, as a caller should, until the answer is neither 503 nor 504.
async fn answered(request: impl Fn() -> Call) -> Reply {
    let answer = async || Some(request().await).filter(|reply| !matches!(reply.status, 503 | 504));
    eventually_some("the store answers", answer).await
}
