//! `lockstock halted` and `lockstock resume`.

use super::shell::*;
use crate::support::*;

#[tokio::test]
async fn the_runbook_ends_a_halt() {
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    let shell = Shell::new(service.url());
    shell.run("lockstock stock set mug 3").await.ok();
    assert_eq!(shell.run("lockstock halted").await.ok(), "the store is not halted\n");
    redis.run(&["FLUSHALL"]).await;

    shell
        .run("lockstock run deploy --wait 1s -- touch ran")
        .await
        .exits(69)
        .says("lockstock resume");
    assert!(!shell.has("ran"));
    assert!(shell.run("lockstock halted").await.ok().contains("has lost the writes"));
    shell.run("lockstock stock set mug 2").await.ok();
    let events = async || service.get("/events?type=halted&type=resumed").await.ok();
    eventually("the halt is noted", async || events().await.each("items", "type") == ["halted"])
        .await;
    shell.run("lockstock resume --note 'counted again'").await.ok();
    shell.run("lockstock resume").await.ok();
    events()
        .await
        .has(json!({"items": [{"type": "resumed", "note": "counted again"}, {"type": "halted"}]}));
    assert_eq!(shell.run("lockstock halted --json").await.json()["halted"], false);
    shell.run("lockstock stock decrement mug").await.ok();
}
