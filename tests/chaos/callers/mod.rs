//! One simulated caller: sends requests through any instance, and sorts the answers by what they prove.

mod carts;
mod claims;
mod latches;
mod locks;
mod operator;
mod queues;
mod stock;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::{RwLock, watch};
use tokio_util::sync::CancellationToken;

use crate::history::{Denial, History, Span, Time};
use crate::support::*;

/// Longer than any wait that callers ask for, with the 5 s that the service may add.
const TIMEOUT: Duration = Duration::from_secs(8);
const BACK_OFF_MS: u64 = 40;

/// The store's wall clock counts whole milliseconds, and may drift from the callers' steady one.
const CLOCK_SLACK: Time = Time::from_millis(3);

/// What a caller does, again and again.
#[derive(Clone, Copy)]
pub enum Role {
    /// Many short holds, so that a fault meets hand-overs in flight.
    BriefLocks,
    /// Holds that outlast a failover, so that one which the store forgets is noticed.
    LastingLocks,
    Claims,
    SlotsAndPools,
    KeptPlaces,
    Deploys,
    Freezes,
    HandOvers,
    Latches,
    Sales,
    Orders,
}

/// What all the callers of a round share.
#[derive(Clone)]
pub struct World {
    pub instances: Vec<Client>,
    pub began: Instant,
    pub stop: CancellationToken,
    /// How many halts the operator has seen.
    pub halts: watch::Sender<usize>,
    began_by_wall_clock: SystemTime,
    /// Each caller that changes stock holds this for a turn. The operator takes it to stop them all.
    shop: Arc<RwLock<()>>,
    /// The shop's own books: what each SKU has left, by the changes that callers were told of.
    books: Arc<Mutex<[i64; stock::SKUS]>>,
}

impl World {
    pub fn new(instances: Vec<Client>) -> Self {
        Self {
            instances,
            began: Instant::now(),
            stop: CancellationToken::new(),
            halts: watch::Sender::new(0),
            began_by_wall_clock: SystemTime::now(),
            shop: Arc::default(),
            books: Arc::default(),
        }
    }

    /// Puts an instant from an answer on the callers' clock.
    fn time_of(&self, instant: &str) -> Time {
        let instant = humantime::parse_rfc3339(instant).unwrap();
        instant.duration_since(self.began_by_wall_clock).unwrap_or_default()
    }
}

pub enum Outcome {
    Done(Reply),
    Refused(Reply),
    /// A caller does not repeat this, since a halt can last until a person comes.
    Halted(Reply),
    Unavailable,
    Unknown,
}

/// A request that was repeated until the service answered it.
pub struct Settled {
    pub reply: Reply,
    pub span: Span,
    /// When the copy that was answered went out.
    pub last_sent: Time,
    /// An earlier copy may have been applied, or may yet be.
    pub in_doubt: bool,
}

impl Settled {
    pub fn succeeded(&self) -> bool {
        self.reply.status < 300
    }

    pub fn is_halted(&self) -> bool {
        self.reply["code"] == "store_halted"
    }

    /// The earliest that a lease in the answer can end.
    pub fn lease_end(&self, lease: &Value) -> Time {
        let ttl = Time::from_millis(lease["ttl_ms"].as_u64().unwrap());
        (self.last_sent + ttl).saturating_sub(CLOCK_SLACK)
    }
}

pub struct Caller {
    pub world: World,
    pub random: StdRng,
    pub history: History,
    /// A token that no request still on its way can act for, so that the next hold may use it again.
    spare_token: Option<String>,
    /// When the present hold, order or latch was begun.
    turn_began: Time,
}

impl Caller {
    pub fn new(world: &World, seed: u64) -> Self {
        Self {
            world: world.clone(),
            random: StdRng::seed_from_u64(seed),
            history: History::default(),
            spare_token: None,
            turn_began: Time::ZERO,
        }
    }

    pub async fn work(mut self, role: Role) -> History {
        while !self.world.stop.is_cancelled() {
            let in_shop = match role {
                Role::Sales | Role::Orders => Some(self.world.shop.clone().read_owned().await),
                _ => None,
            };
            self.turn_began = self.now();
            match role {
                Role::BriefLocks => self.use_locks(&locks::BRIEF).await,
                Role::LastingLocks => self.use_locks(&locks::LASTING).await,
                Role::Claims => self.claim().await,
                Role::SlotsAndPools => self.use_slot_or_member().await,
                Role::KeptPlaces => self.wait_by_polling().await,
                Role::Deploys => self.deploy().await,
                Role::Freezes => self.freeze().await,
                Role::HandOvers => self.time_a_hand_over().await,
                Role::Latches => self.use_latch().await,
                Role::Sales => self.use_stock().await,
                Role::Orders if self.random.random_bool(0.25) => self.pay_too_late().await,
                Role::Orders => self.order().await,
            }
            drop(in_shop);
            // With no pause, callers would starve the failure detectors of the processor.
            pause(1).await;
        }
        self.history
    }

    /// Notes that the service went back on something. That is wrong only before `promised_until`.
    fn deny(&mut self, what: &str, answer: &Settled, promised_until: Time) {
        let what = format!("{what} got {:?}", answer.reply);
        let (turn_began, answered) = (self.turn_began, answer.span.answered);
        self.history.denials.push(Denial { what, turn_began, answered, promised_until });
    }

    /// Like `settle`, under an idempotency key of its own.
    async fn settle_keyed(
        &mut self,
        request: impl Fn(&Client) -> Call,
        refusals: &[&str],
    ) -> Settled {
        let key = self.unique();
        self.settle(|via| request(via).idempotency_key(&key), refusals).await
    }

    pub fn now(&self) -> Time {
        self.world.began.elapsed()
    }

    /// For tokens and idempotency keys.
    pub fn unique(&mut self) -> String {
        format!("{:032x}", self.random.random::<u128>())
    }

    /// Sends once. `refusals` are the codes that this request can rightly get.
    pub async fn send(&mut self, request: &impl Fn(&Client) -> Call, refusals: &[&str]) -> Outcome {
        let instance = self.random.random_range(0..self.world.instances.len());
        let answer = request(&self.world.instances[instance]).timeout(TIMEOUT).try_send().await;
        let detail = answer.as_ref().ok().and_then(|reply| reply["detail"].as_str());
        let has_outlasted_lease = detail.is_some_and(|it| it.contains("the lease ran out first"));
        let outcome = match answer {
            Ok(reply) if reply.status < 300 => Outcome::Done(reply),
            Ok(reply) if refusals.iter().any(|&code| reply["code"] == code) => {
                Outcome::Refused(reply)
            }
            Ok(reply) if reply["code"] == "store_halted" => Outcome::Halted(reply),
            Ok(reply) if reply.status == 503 => Outcome::Unavailable,
            Ok(reply) if reply.status == 504 => Outcome::Unknown,
            // Lost writes can explain any refusal: a hold that is back after its release changes what its token may do.
            Ok(reply) if reply.status < 500 => {
                let (what, answered) = (format!("a request got {reply:?}"), self.now());
                let (turn_began, promised_until) = (self.turn_began, Time::MAX);
                self.history.denials.push(Denial { what, turn_began, answered, promised_until });
                Outcome::Refused(reply)
            }
            Ok(reply) => {
                self.history.surprises.push(format!("at {:?}: {reply:?}", self.now()));
                Outcome::Refused(reply)
            }
            Err(error) if error.is_connect() => Outcome::Unavailable,
            Err(_) => Outcome::Unknown,
        };
        let tally = &mut self.history.tally;
        *match outcome {
            Outcome::Done(_) => &mut tally.succeeded,
            Outcome::Refused(_) => &mut tally.refused,
            _ if has_outlasted_lease => &mut tally.too_slow,
            Outcome::Halted(_) | Outcome::Unavailable => &mut tally.unavailable,
            Outcome::Unknown => &mut tally.unknown,
        } += 1;
        if !matches!(outcome, Outcome::Done(_) | Outcome::Refused(_)) {
            pause(BACK_OFF_MS).await;
        }
        outcome
    }

    /// Repeats a request that is safe to repeat, as the docs tell callers to.
    pub async fn settle(
        &mut self,
        request: impl Fn(&Client) -> Call,
        refusals: &[&str],
    ) -> Settled {
        let (sent, mut in_doubt) = (self.now(), false);
        loop {
            let last_sent = self.now();
            match self.send(&request, refusals).await {
                Outcome::Done(reply) | Outcome::Refused(reply) | Outcome::Halted(reply) => {
                    let span = Span { sent, answered: self.now() };
                    return Settled { reply, span, last_sent, in_doubt };
                }
                Outcome::Unavailable => {}
                Outcome::Unknown => in_doubt = true,
            }
        }
    }
}

async fn pause(least_ms: u64) {
    sleep_ms(least_ms.max(crate::number_from("CHAOS_PAUSE_MS").unwrap_or(0))).await;
}
