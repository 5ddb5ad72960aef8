//! The embedded store on a disk that hangs, is full, or has lost some of its files.

use std::path::Path;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use tempfile::TempDir;

use super::*;

/// A service with 10 mugs and the lock `a` held by `t`, whose disk then hangs under a write.
async fn hung() -> (Service, SlowDisk, Pending) {
    let disk = SlowDisk::new();
    let service = Service::launch().envs(disk.variables()).start().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    service.post("/locks/a").token("t").form("ttl=10m").await.ok();
    disk.hang();
    let first = service.post("/locks/short").form("ttl=100ms").spawn();
    eventually("a flush hangs", async || disk.is_holding_a_flush()).await;
    (service, disk, first)
}

#[tokio::test]
async fn what_was_refused_during_a_hang_never_runs() {
    let (service, disk, first) = hung().await;
    let (release, sale) =
        (service.delete("/locks/a").token("t"), service.post("/stock/mug/decrement"));
    for refused in join_all([release.into_future(), sale.into_future()]).await {
        refused.problem(503, "store_unavailable");
    }
    assert_eq!(first.await.status, 504);
    until_unready(&service).await;
    let again = service.post("/locks/a").token("t").form("ttl=10m").spawn();
    disk.heal();
    again.await.ok();
    service.post("/locks/a").token("u").await.problem(409, "lock_busy");
    assert_eq!(quantity(&service, "mug").await, 10);
}

#[tokio::test]
async fn a_lease_that_ended_during_its_flush_is_no_grant() {
    let (_service, disk, first) = hung().await;
    sleep_ms(150).await;
    disk.heal();
    assert!(matches!(first.await.status, 503 | 504));
}

#[tokio::test]
async fn a_full_disk_is_named_and_the_service_comes_back() {
    let service = Service::embedded().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    let pid = Pid::from_raw(service.process.pid().cast_signed());
    let limit = |current| prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    // The log has a file of its own, which stays below this.
    limit(Some(16 << 10));
    service.post("/stock/mug/decrement").await.problem(503, "store_unavailable");
    until_unready(&service).await;
    eventually("it is logged", async || service.logs().contains("takes no writes")).await;
    limit(None);
    until_ready(&[&service]).await;
    assert_eq!(quantity(&service, "mug").await, 10);
}

fn on(folder: &Path) -> Launch {
    Service::launch().args(["--data-dir".as_ref(), folder])
}

fn copy_of_the_database(folder: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    std::fs::copy(folder.join("lockstock.db"), copy.path().join("lockstock.db")).unwrap();
    copy
}

async fn assert_refused(folder: &Path) {
    let (status, said) = on(folder).refused().await;
    assert!(status.code() == Some(1) && said.contains("--accept-lost-writes"), "{said}");
}

#[tokio::test]
async fn only_a_clean_stop_leaves_one_whole_file() {
    let folder = TempDir::new().unwrap();
    let mut service = on(folder.path()).start().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    assert_refused(copy_of_the_database(folder.path()).path()).await;
    service.signal(Signal::SIGTERM);
    assert!(service.process.exit().await.success());
    let copy = copy_of_the_database(folder.path());
    assert_eq!(quantity(&*on(copy.path()).start().await, "mug").await, 10);
}

#[tokio::test]
async fn a_log_that_was_cut_short_is_refused_until_the_loss_is_accepted() {
    let folder = TempDir::new().unwrap();
    let mut service = on(folder.path()).start().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    let log =
        std::fs::File::options().write(true).open(folder.path().join("lockstock.db-wal")).unwrap();
    let before_the_sale = log.metadata().unwrap().len();
    service.post("/stock/mug/decrement").await.ok();
    service.kill();
    log.set_len(before_the_sale).unwrap();
    for _ in 0..2 {
        assert_refused(folder.path()).await;
    }
    let service = on(folder.path()).args(["--accept-lost-writes"]).start().await;
    assert_eq!(quantity(&service, "mug").await, 10);
}
