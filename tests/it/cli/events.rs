//! `lockstock events`, over more than one page and through a broken stream.

use futures_util::future::join_all;

use super::shell::*;
use crate::support::*;

#[tokio::test]
async fn since_reads_every_page() {
    let (shell, service) = Shell::start().await;
    shell.run("lockstock run a --shared -- true").await.ok();
    for _ in 0..11 {
        let readers = (0..100).map(|_| service.post("/locks/a").form("mode=shared&ttl=1h"));
        for grant in join_all(readers.map(IntoFuture::into_future)).await {
            grant.ok();
        }
    }
    let count = async |flags: &str| {
        let list = shell.run(&format!("lockstock events a {flags} --json")).await.json();
        list["items"].as_array().unwrap().len()
    };
    assert_eq!(count("--since 7d").await, 1102);
    assert_eq!(count("--since 2020-01-01T00:00:00+01:00 --limit 1050").await, 1050);
    assert_eq!(count("").await, 100);
    assert_eq!(count("--type released").await, 1);
    shell.run("lockstock events a").await.says("older events").ok();
    shell.run("lockstock events a --since tuesday").await.exits(2).says("since");
}

#[tokio::test]
async fn following_resumes_where_the_stream_broke() {
    let (shell, service, proxy) = Shell::behind_proxy().await;
    occupy(&service, "earlier").await;
    let follower = shell.spawn("lockstock events --follow --json");
    let mut names = Vec::new();
    // The first stream breaks before it has had any event.
    for round in 1..=2 {
        let streams = || follower.stderr().matches("following").count();
        eventually("it listens", async || streams() == round).await;
        proxy.refuse();
        for number in 0..5 {
            names.push(format!("lock-{round}-{number}"));
            occupy(&service, names.last().unwrap()).await;
        }
        proxy.heal();
        eventually("it prints", async || follower.stdout().lines().count() >= names.len()).await;
    }
    let name =
        |line| serde_json::from_str::<Value>(line).unwrap()["name"].as_str().map(String::from);
    let mut printed: Vec<_> = follower.stdout().lines().filter_map(name).collect();
    printed.sort();
    assert_eq!(printed, names);

    let follower = shell.spawn("lockstock events earlier --since 1h --follow");
    eventually("it prints the past", async || follower.stdout().contains("granted")).await;
}
