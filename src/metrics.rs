//! What this process counts, in the form that Prometheus scrapes.
//!
//! Every label comes from a fixed set. None holds a lock name, a SKU or anything else that a caller chose.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeLabelSet, EncodeMetric, prometheus_text, text,
};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use crate::api::LockTotals;

/// From one round trip to the store up to its timeout, in seconds.
const SHORT_BUCKETS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 3.0];
/// From a counter's critical section up to a deploy that takes all afternoon, in seconds.
const LONG_BUCKETS: [f64; 13] =
    [0.001, 0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 30.0, 60.0, 300.0, 900.0, 3600.0, 14400.0];

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct Endpoint {
    pub method: &'static str,
    /// The route's template, such as `/locks/{name}`.
    pub route: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct Answer {
    status: u16,
    #[prometheus(flatten)]
    endpoint: Endpoint,
}

type OneLabel = [(&'static str, &'static str); 1];

/// Takes each metric's name, help and value. Makes a static for each, and the registry of them all.
macro_rules! metrics {
    ($($name:literal, $help:literal, $metric:ident: $kind:ty = $new:expr;)*) => {
        $(pub static $metric: LazyLock<$kind> = LazyLock::new(|| $new);)*

        static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
            let mut registry = Registry::with_prefix("lockstock");
            $(registry.register($name, $help, $metric.clone());)*
            registry.register_collector(Box::new(LockGauges));
            registry
        });
    };
}

metrics! {
    "requests", "Requests answered",
    REQUESTS: Family<Answer, Counter> = Family::default();
    "request_duration_seconds", "Time until the answer began, waiting included",
    REQUEST_TIME: Family<Endpoint, Histogram> = Family::new_with_constructor(|| Histogram::new(SHORT_BUCKETS));
    "refusals", "Error answers, by their code",
    REFUSALS: Family<OneLabel, Counter> = Family::default();
    "connections", "Open client connections",
    CONNECTIONS: Gauge = Gauge::default();
    "lock_wait_seconds", "Time from an acquire to its grant",
    WAIT_TIME: Histogram = Histogram::new(LONG_BUCKETS);
    "lock_hold_seconds", "Time from a grant to the end of its hold",
    HOLD_TIME: Histogram = Histogram::new(LONG_BUCKETS);
    "lock_expiries", "Holds that ended because their lease ran out",
    EXPIRIES: Counter = Counter::default();
    "lock_damage", "Times that a lock was found damaged",
    DAMAGE: Counter = Counter::default();
    "lock_waiters", "Requests that wait for a lock on this instance",
    WAITERS: Gauge = Gauge::default();
    "freezes", "Freezes in force",
    FREEZES: Gauge = Gauge::default();
    "store_duration_seconds", "Time that the store took to answer",
    STORE_TIME: Histogram = Histogram::new(SHORT_BUCKETS);
    "store_errors", "Store calls that failed",
    STORE_ERRORS: Family<OneLabel, Counter> = Family::default();
    "store_rollbacks", "Times that the store was seen to have lost writes",
    STORE_ROLLBACKS: Counter = Counter::default();
    "store_halted", "1 while the store refuses grants and sales, because it lost writes",
    STORE_HALTED: Gauge = Gauge::default();
    "clock_steps", "Times that the store's clock was seen to jump",
    CLOCK_STEPS: Counter = Counter::default();
    "upkeep_failures", "Times that the background work could not clear what had run out",
    UPKEEP_FAILURES: Counter = Counter::default();
}

/// The latest count of all locks, and when it began.
pub static LOCK_COUNT: Mutex<Option<(LockTotals, Instant)>> = Mutex::new(None);

/// These are absent until there is a count, since a 0 would say that all is well.
#[derive(Debug)]
struct LockGauges;

impl Collector for LockGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let Some((totals, began)) = LOCK_COUNT.lock().clone() else { return Ok(()) };
        let seconds = |ms: u64| ConstGauge::new(Duration::from_millis(ms).as_secs_f64());
        let gauges: [(_, _, &dyn EncodeMetric); 4] = [
            (
                "locks_held",
                "Locks in the store that have a holder.",
                &ConstGauge::new(totals.held as i64),
            ),
            (
                "oldest_hold_seconds",
                "The age of the oldest hold in the store.",
                &seconds(totals.oldest_hold_ms),
            ),
            (
                "oldest_wait_seconds",
                "The longest time that a waiter has been in its queue.",
                &seconds(totals.oldest_wait_ms),
            ),
            (
                "lock_count_age_seconds",
                "Time since the count behind the three gauges above began.",
                &seconds(began.elapsed().as_millis() as u64),
            ),
        ];
        gauges.into_iter().try_for_each(|(name, help, gauge)| {
            gauge.encode(encoder.encode_descriptor(name, help, None, gauge.metric_type())?)
        })
    }
}

pub fn open_metrics() -> String {
    let mut page = String::new();
    text::encode(&mut page, &REGISTRY).expect("a String takes any text");
    page
}

/// The same series in Prometheus's older format, where a counter is declared with its `_total`.
pub fn plain_text() -> String {
    let mut page = String::new();
    prometheus_text::encode(&mut page, &REGISTRY).expect("a String takes any text");
    page
}

pub fn request_answered(endpoint: Endpoint, status: u16, took: Duration) {
    REQUEST_TIME.get_or_create(&endpoint).observe(took.as_secs_f64());
    REQUESTS.get_or_create(&Answer { status, endpoint }).inc();
}

pub fn request_refused(code: &'static str) {
    REFUSALS.get_or_create(&[("code", code)]).inc();
}

pub fn store_failed(kind: &'static str) {
    STORE_ERRORS.get_or_create(&[("kind", kind)]).inc();
}
