//! What this process counts, in the form that Prometheus scrapes.
//!
//! Every label comes from a fixed set. None holds a lock name, a SKU or anything else that a caller chose.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, prometheus_text, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

/// From one round trip to the store up to its timeout, in seconds.
const SHORT_BUCKETS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 3.0];
/// From a counter's critical section up to a deploy that takes all afternoon, in seconds.
const LONG_BUCKETS: [f64; 13] =
    [0.001, 0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 30.0, 60.0, 300.0, 900.0, 3600.0, 14400.0];

static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct Endpoint {
    pub method: &'static str,
    /// The route's template, such as `/locks/{name}`.
    pub route: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answer {
    status: u16,
    #[prometheus(flatten)]
    endpoint: Endpoint,
}

type OneLabel = [(&'static str, &'static str); 1];

struct Metrics {
    registry: Registry,
    requests: Family<Answer, Counter>,
    request_time: Family<Endpoint, Histogram>,
    refusals: Family<OneLabel, Counter>,
    connections: Gauge,
    wait_time: Histogram,
    hold_time: Histogram,
    expiries: Counter,
    damage: Counter,
    waiters: Gauge,
    held: Gauge,
    oldest_hold: Gauge<f64, AtomicU64>,
    oldest_wait: Gauge<f64, AtomicU64>,
    store_time: Histogram,
    store_errors: Family<OneLabel, Counter>,
    store_rollbacks: Counter,
    store_halted: Gauge,
    clock_steps: Counter,
    upkeep_failures: Counter,
}

impl Metrics {
    fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let short: fn() -> Histogram = || Histogram::new(SHORT_BUCKETS);
        let long = || Histogram::new(LONG_BUCKETS);
        let mut registry = Registry::with_prefix("lockstock");
        let all = &mut registry;
        Self {
            requests: add(all, "requests", "Requests answered", Family::default()),
            request_time: add(
                all,
                "request_duration_seconds",
                "Time until the answer began, waiting included",
                Family::new_with_constructor(short),
            ),
            refusals: add(all, "refusals", "Error answers, by their code", Family::default()),
            connections: add(all, "connections", "Open client connections", Gauge::default()),
            wait_time: add(all, "lock_wait_seconds", "Time from an acquire to its grant", long()),
            hold_time: add(
                all,
                "lock_hold_seconds",
                "Time from a grant to the end of its hold",
                long(),
            ),
            expiries: add(
                all,
                "lock_expiries",
                "Holds that ended because their lease ran out",
                Counter::default(),
            ),
            damage: add(
                all,
                "lock_damage",
                "Times that a lock was found damaged",
                Counter::default(),
            ),
            waiters: add(
                all,
                "lock_waiters",
                "Requests that wait for a lock on this instance",
                Gauge::default(),
            ),
            held: add(all, "locks_held", "Locks in the store that have a holder", Gauge::default()),
            oldest_hold: add(
                all,
                "oldest_hold_seconds",
                "The age of the oldest hold in the store",
                Gauge::default(),
            ),
            oldest_wait: add(
                all,
                "oldest_wait_seconds",
                "The longest time that a waiter has been in its queue",
                Gauge::default(),
            ),
            store_time: add(
                all,
                "store_duration_seconds",
                "Time that the store took to answer",
                short(),
            ),
            store_errors: add(all, "store_errors", "Store calls that failed", Family::default()),
            store_rollbacks: add(
                all,
                "store_rollbacks",
                "Times that the store was seen to have lost writes",
                Counter::default(),
            ),
            store_halted: add(
                all,
                "store_halted",
                "1 while the store refuses grants and sales, because it lost writes",
                Gauge::default(),
            ),
            clock_steps: add(
                all,
                "clock_steps",
                "Times that the store's clock was seen to jump",
                Counter::default(),
            ),
            upkeep_failures: add(
                all,
                "upkeep_failures",
                "Times that the background work could not clear what had run out",
                Counter::default(),
            ),
            registry,
        }
    }
}

pub fn open_metrics() -> String {
    let mut page = String::new();
    text::encode(&mut page, &METRICS.registry).expect("a String takes any text");
    page
}

/// The same series in Prometheus's older format, where a counter is declared with its `_total`.
pub fn plain_text() -> String {
    let mut page = String::new();
    prometheus_text::encode(&mut page, &METRICS.registry).expect("a String takes any text");
    page
}

pub fn request_answered(endpoint: Endpoint, status: u16, took: Duration) {
    METRICS.request_time.get_or_create(&endpoint).observe(took.as_secs_f64());
    METRICS.requests.get_or_create(&Answer { status, endpoint }).inc();
}

pub fn request_refused(code: &'static str) {
    METRICS.refusals.get_or_create(&[("code", code)]).inc();
}

pub fn connections_changed(by: i64) {
    METRICS.connections.inc_by(by);
}

pub fn lock_waited(time: Duration) {
    METRICS.wait_time.observe(time.as_secs_f64());
}

pub fn lock_held(time: Duration) {
    METRICS.hold_time.observe(time.as_secs_f64());
}

pub fn locks_expired(count: u64) {
    METRICS.expiries.inc_by(count);
}

pub fn lock_damaged() {
    METRICS.damage.inc();
}

pub fn waiters_changed(by: i64) {
    METRICS.waiters.inc_by(by);
}

pub fn locks_counted(held: u64, oldest_hold: Duration, oldest_wait: Duration) {
    METRICS.held.set(held as i64);
    METRICS.oldest_hold.set(oldest_hold.as_secs_f64());
    METRICS.oldest_wait.set(oldest_wait.as_secs_f64());
}

pub fn store_answered(took: Duration) {
    METRICS.store_time.observe(took.as_secs_f64());
}

pub fn store_failed(kind: &'static str) {
    METRICS.store_errors.get_or_create(&[("kind", kind)]).inc();
}

pub fn store_went_back() {
    METRICS.store_rollbacks.inc();
}

pub fn store_halted(is_halted: bool) {
    METRICS.store_halted.set(is_halted.into());
}

pub fn clock_stepped() {
    METRICS.clock_steps.inc();
}

pub fn upkeep_failed() {
    METRICS.upkeep_failures.inc();
}
