//! `lockstock latch`.

use std::time::Duration;

use super::shell::*;

#[tokio::test]
async fn a_wait_ends_when_every_party_has_counted_even_behind_a_proxy() {
    let (shell, service, proxy) = Shell::behind_proxy().await;
    proxy.cut_idle_after(Duration::from_millis(400));
    let latch = async |line: &str| shell.run(&format!("lockstock latch {line}")).await;
    latch("wait tests").await.exits(1);
    latch("create tests 2 --ttl 10m").await.ok();
    let mut waiter = shell.spawn("lockstock latch wait tests --json");
    for _ in 0..2 {
        assert_eq!(latch("count-down tests --party a --json").await.json()["remaining"], 1);
    }
    latch("wait tests --wait 1s").await.exits(75);
    assert_eq!(rows(&latch("list").await.ok())[1][..3], ["tests", "closed", "1"]);
    assert!(waiter.status().is_none());
    latch("count-down tests --party b").await.ok();
    assert_eq!(ended(waiter).await.json()["open"], true);
    assert_eq!(rows(&latch("get tests").await.ok())[1][..3], ["tests", "open", "0"]);
    latch("delete tests").await.ok();
    service.get("/latches/tests").await.expect(404);
}
