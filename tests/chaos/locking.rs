//! Callers that take, renew and release locks.

use std::ops::Range;

use rand::RngExt;

use crate::caller::{Caller, Settled};
use crate::history::{Denial, Hold, Time};
use crate::support::*;

pub const LOCKS: usize = 12;

/// How a caller uses locks.
pub struct Habit {
    locks: Range<usize>,
    ttl_ms: u64,
    renewals: Range<u32>,
    work_ms: Range<u64>,
    /// How often it neither renews nor releases, as if it had died.
    abandons: f64,
}

/// Many short holds, so that a fault meets hand-overs in flight.
pub const BRIEF: Habit =
    Habit { locks: 0..8, ttl_ms: 600, renewals: 0..2, work_ms: 0..3, abandons: 0.002 };

/// Holds that outlast a failover, so that one which the store forgets is noticed.
pub const LASTING: Habit =
    Habit { locks: 8..LOCKS, ttl_ms: 8000, renewals: 1..6, work_ms: 20..200, abandons: 0.0 };

pub fn lock_name(lock: usize) -> String {
    format!("lock-{lock}")
}

fn path(lock: usize) -> String {
    format!("/locks/{}", lock_name(lock))
}

impl Caller {
    pub async fn use_locks(&mut self, habit: &Habit) {
        let token = self.unique();
        let exclusive = self.random.random_bool(0.8);
        let mut locks = vec![self.random.random_range(habit.locks.clone())];
        if self.random.random_bool(0.1) && habit.locks.contains(&(locks[0] + 1)) {
            locks.push(locks[0] + 1);
        }
        let (mut holds, in_doubt) = self.acquire(&locks, exclusive, &token, habit).await;
        if holds.is_empty() && in_doubt {
            for &lock in &locks {
                self.release(lock, &token).await;
            }
        }
        if !self.random.random_bool(habit.abandons) {
            for hold in &mut holds {
                self.work(hold, &token, habit).await;
            }
        }
        self.history.holds.extend(holds);
    }

    async fn acquire(
        &mut self,
        locks: &[usize],
        exclusive: bool,
        token: &str,
        habit: &Habit,
    ) -> (Vec<Hold>, bool) {
        let mut fields = json!({
            "ttl": format!("{}ms", habit.ttl_ms),
            "wait": if self.random.random_bool(0.3) { "0" } else { "250ms" },
            "mode": if exclusive { "exclusive" } else { "shared" },
        });
        let route = if let [lock] = locks {
            path(*lock)
        } else {
            fields["names"] = locks.iter().copied().map(lock_name).collect();
            "/multi-locks".to_owned()
        };
        let request = |via: &Client| via.post(&route).token(token).json(fields.clone());
        // A copy that was given up for lost may arrive late, and take over the place in the queue.
        let acquired = self.settle(request, &["lock_busy", "superseded"]).await;
        let hold = |&lock: &usize| {
            let grants = acquired.reply["locks"].as_array();
            let grant = grants.map_or(&acquired.reply.json, |grants| {
                grants.iter().find(|grant| grant["name"] == lock_name(lock)).unwrap()
            });
            let (fence, until) = (grant["fence"].as_i64().unwrap(), acquired.lease_end(grant));
            Hold { lock, exclusive, fence, acquire: acquired.span, until }
        };
        let holds =
            if acquired.succeeded() { locks.iter().map(hold).collect() } else { Vec::new() };
        (holds, acquired.in_doubt)
    }

    async fn work(&mut self, hold: &mut Hold, token: &str, habit: &Habit) {
        let route = format!("{}/renew", path(hold.lock));
        for _ in 0..self.random.random_range(habit.renewals.clone()) {
            sleep_ms(self.random.random_range(habit.work_ms.clone())).await;
            let renewed = self.settle(|via| via.post(&route).token(token), &["not_held"]).await;
            if !renewed.succeeded() || renewed.reply["fence"] != hold.fence {
                self.deny(&format!("{hold:?}"), &renewed, hold.until);
                self.release(hold.lock, token).await;
                return;
            }
            hold.until = hold.until.max(renewed.lease_end(&renewed.reply.json));
        }
        sleep_ms(self.random.random_range(habit.work_ms.clone())).await;
        let released = self.release(hold.lock, token).await;
        if !released.succeeded() && !released.in_doubt {
            self.deny(&format!("{hold:?}"), &released, hold.until);
        }
        hold.until = hold.until.min(released.span.sent);
    }

    async fn release(&mut self, lock: usize, token: &str) -> Settled {
        self.settle(|via| via.delete(path(lock)).token(token), &["not_held"]).await
    }

    pub fn deny(&mut self, what: &str, answer: &Settled, promised_until: Time) {
        let what = format!("{what} got {:?}", answer.reply);
        self.history.denials.push(Denial { what, answered: answer.span.answered, promised_until });
    }

    /// Shows that no lock was left stuck.
    pub async fn take_every_lock(&mut self) {
        for lock in 0..LOCKS {
            let token = self.unique();
            loop {
                let (holds, _) = self.acquire(&[lock], true, &token, &BRIEF).await;
                if !holds.is_empty() {
                    break self.history.holds.extend(holds);
                }
                sleep_ms(20).await;
            }
        }
    }
}
