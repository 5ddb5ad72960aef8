//! A clock that jumps. Only the process under test sees the steps, through libfaketime.

use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::{logged, metric};
use crate::api::steps::*;

const HOUR: i64 = 3600;

struct FakeClock(TempDir);

impl FakeClock {
    fn new() -> Self {
        let clock = Self(TempDir::new().unwrap());
        clock.set(0);
        clock
    }

    /// Puts the clock so many seconds ahead of the true time.
    fn set(&self, seconds: i64) {
        // The file is replaced whole, since libfaketime may read it at any moment.
        let next = self.0.path().join("next");
        std::fs::write(&next, format!("{seconds:+}")).unwrap();
        std::fs::rename(next, self.0.path().join("offset")).unwrap();
    }

    fn variables(&self) -> [(&'static str, String); 4] {
        [
            // libc comes before the allocators, which call the clock while libfaketime is still loading.
            ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1 libc.so.6".into()),
            ("FAKETIME_TIMESTAMP_FILE", self.0.path().join("offset").display().to_string()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ]
    }

    async fn embedded(&self) -> Service {
        let folder = self.0.path().join("data");
        Service::launch().envs(self.variables()).env("LOCKSTOCK_DATA_DIR", folder).start().await
    }

    async fn redis(&self) -> Redis {
        let (mut redis, variables) = (Redis::start().await, self.variables());
        redis.restart_with_env(&variables.each_ref().map(|(name, it)| (*name, &**it))).await;
        redis
    }

    /// Changes a word of what the stopped service noted about its clock: its time, uptime and boot.
    fn edit_anchor(&self, index: usize, edit: impl FnOnce(&str) -> String) {
        let path = self.0.path().join("data/lockstock.db-clock");
        let text = std::fs::read_to_string(&path).unwrap();
        let mut words = Vec::from_iter(text.split_whitespace().map(String::from));
        words[index] = edit(&words[index]);
        std::fs::write(path, words.join(" ")).unwrap();
    }
}

/// Asserts that an instant is about so many seconds from the true time.
#[track_caller]
fn assert_in(value: &Value, seconds: i64) {
    let unix = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    let found = unix(instant(value)) as i64 - unix(SystemTime::now()) as i64;
    assert!((seconds - found).abs() < 60, "{value} is in {found} s, and not in {seconds} s");
}

async fn true_time() -> String {
    sleep_ms(2).await;
    humantime::format_rfc3339_micros(SystemTime::now()).to_string()
}

fn send_count(client: &Client, quantity: i64, counted_at: &str) -> Call {
    client.put("/stock/mug").json(json!({"quantity": quantity, "counted_at": counted_at}))
}

async fn hold_things(service: &Service) {
    service.post("/locks/door?ttl=30m").token("first").await.ok();
    service.put("/freezes/gate").form("ttl=30m&reason=works").await.expect(201);
    service.put("/stock/mug").form("quantity=1").await.expect(201);
    basket(service, &[("mug", 1)], json!({"ttl": "30m"})).await.expect(201);
}

async fn assert_things_held(service: &Service) {
    service.post("/locks/door").await.problem(409, "lock_busy");
    service.post("/locks/gate").await.problem(409, "frozen");
    service.post("/stock/mug/decrement").await.problem(409, "insufficient_stock");
    let left_ms = service.get("/locks/door").await.ok()["holders"][0]["ttl_ms"].as_u64().unwrap();
    let minutes = Duration::from_millis(left_ms).as_secs() / 60;
    assert!((28..=30).contains(&minutes), "{minutes} minutes are left");
}

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn a_step_forward_ends_nothing_and_is_logged_and_counted() {
    let clock = FakeClock::new();
    let service = clock.embedded().await;
    hold_things(&service).await;
    clock.set(HOUR);
    assert_things_held(&service).await;
    logged(&service, "clock has jumped").await;
    assert_eq!(metric(&service, "lockstock_clock_steps_total").await, 1);
}

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn a_step_back_prolongs_nothing() {
    let clock = FakeClock::new();
    let service = clock.embedded().await;
    service.post("/locks/door?ttl=2s").await.ok();
    service.put("/freezes/gate").form("ttl=2s&reason=works").await.expect(201);
    clock.set(-HOUR);
    service.post("/locks/door?wait=20s").await.ok();
    service.post("/locks/gate?wait=20s").await.ok();
    assert_eq!(metric(&service, "lockstock_clock_steps_total").await, 1);
}

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn leases_keep_their_time_through_steps_and_restarts() {
    let clock = FakeClock::new();
    let mut service = clock.embedded().await;
    hold_things(&service).await;
    clock.set(HOUR);
    assert_things_held(&service).await;
    service.restart().await;
    assert_things_held(&service).await;
    assert_eq!(metric(&service, "lockstock_clock_steps_total").await, 0);

    for seconds in [3 * HOUR, -HOUR] {
        service.kill();
        clock.set(seconds);
        service.restart().await;
        assert_things_held(&service).await;
        assert_eq!(metric(&service, "lockstock_clock_steps_total").await, 1);
    }

    // The machine reboots with its clock put right, then with it an hour behind, and then again.
    for seconds in [0, -HOUR, -HOUR] {
        service.kill();
        clock.edit_anchor(2, |_| "another-boot".into());
        clock.set(seconds);
        service.restart().await;
        assert_things_held(&service).await;
    }
}

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn the_time_that_the_machine_was_off_counts() {
    let clock = FakeClock::new();
    let mut service = clock.embedded().await;
    hold_things(&service).await;
    service.kill();
    clock.edit_anchor(2, |_| "another-boot".into());
    clock.set(HOUR);
    service.restart().await;
    service.post("/locks/door").await.ok();
}

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn callers_see_and_send_the_times_of_the_wall_clock() {
    let clock = FakeClock::new();
    clock.set(-HOUR);
    let mut service = clock.embedded().await;
    hold_things(&service).await;
    clock.set(0);
    assert_things_held(&service).await;
    service.restart().await;

    let since = true_time().await;
    assert_in(&service.post("/locks/new?ttl=10m&history=1d").await.ok()["expires_at"], 600);
    assert_in(&service.get("/locks/door").await.ok()["holders"][0]["expires_at"], 1800);
    assert_in(&service.post("/locks/gate").await["expires_at"], 1800);
    assert_in(&service.get("/reservations").await.ok()["items"][0]["expires_at"], 1800);
    assert_in(&service.get("/stock-totals").await.ok()["now"], 0);
    // What is past keeps the time that the clock showed then.
    assert_in(&service.get("/movements").await.ok()["items"][0]["at"], -HOUR);
    let events = service.get(format!("/events?name=new&since={since}")).await.ok();
    assert_in(&events["items"][0]["at"], 0);
}

/// The clock goes an hour forward, stock changes, and the clock is put right.
async fn count_after_a_corrected_step(clock: &FakeClock, service: &Service) {
    service.put("/stock/mug").form("quantity=1").await.expect(201);
    let before = true_time().await;
    clock.set(HOUR);
    let sell = async || service.post("/stock/mug/decrement").await.status == 200;
    eventually("the sale is made", sell).await;
    let during = true_time().await;
    service.put("/stock/mug").form("quantity=0").await.ok();
    clock.set(0);
    service.post("/stock/mug/increment").form("amount=50").await.ok();

    for counted_at in [before, during] {
        let refusal = send_count(service, 1, &counted_at).await.problem(410, "history_gone");
        assert!(refusal.str("detail").contains("clock has jumped"), "{refusal:?}");
    }
    send_count(service, 50, &true_time().await).await.ok().has(json!({"quantity": 50}));
    let counted_at = true_time().await;
    service.post("/stock/mug/decrement").form("amount=3").await.ok();
    send_count(service, 40, &counted_at).await.ok().has(json!({"quantity": 37}));
    assert_in(&service.get("/movements?newest_first=true").await.ok()["items"][0]["at"], 0);
}

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn a_count_after_a_corrected_step_is_right_on_the_embedded_store() {
    let clock = FakeClock::new();
    count_after_a_corrected_step(&clock, &clock.embedded().await).await;
}

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn a_count_after_a_corrected_step_is_right_on_redis() {
    let clock = FakeClock::new();
    let redis = clock.redis().await;
    let service = Service::on(&redis).await;
    count_after_a_corrected_step(&clock, &service).await;
    logged(&service, "clock has jumped").await;
    assert_eq!(metric(&service, "lockstock_clock_steps_total").await, 2);
}

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn a_count_from_while_the_clock_was_behind_is_refused() {
    let clock = FakeClock::new();
    clock.set(-HOUR);
    let redis = clock.redis().await;
    let services = [Service::on(&redis).await, clock.embedded().await];
    for service in &services {
        service.put("/stock/mug").form("quantity=5").await.expect(201);
    }
    let counted_at = true_time().await;
    for service in &services {
        // By its id, this sale is an hour older than the count.
        service.post("/stock/mug/decrement").await.ok();
    }
    clock.set(0);
    for service in &services {
        let answer =
            async || Some(send_count(service, 5, &counted_at).await).filter(|it| it.status < 500);
        eventually_some("the count is answered", answer).await.problem(410, "history_gone");
    }
}

#[tokio::test]
async fn a_count_is_refused_while_postgres_waits_for_its_clock_to_catch_up() {
    let database = Database::new().await;
    let mut service = Service::launch().postgres(&database.url()).start().await;
    service.put("/stock/mug").form("quantity=0").await.expect(201);
    service.kill();
    // A write under a clock that was an hour ahead leaves this behind.
    database.query("UPDATE lockstock_shards SET clock_us = clock_us + 3600e6").await;
    service.restart().await;
    service.post("/stock/mug/increment").form("amount=50").await.ok();
    send_count(&service, 50, &true_time().await).await.problem(410, "history_gone");
    service.get("/stock/mug").await.ok().has(json!({"quantity": 50}));
}
