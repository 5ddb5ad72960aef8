//! Callers that take, renew, re-enter and end holds.

use std::ops::Range;

use rand::RngExt;

use super::{Caller, Settled};
use crate::history::{Hold, Time};
use crate::support::*;

const LOCKS: usize = 12;

/// A copy that was given up for lost may arrive late, and take over the place in the queue.
pub const BUSY: &[&str] = &["lock_busy", "superseded"];

/// How a caller uses locks.
pub struct Habit {
    locks: Range<usize>,
    ttl_ms: u64,
    renewals: Range<u32>,
    work_ms: Range<u64>,
    /// How often it neither renews nor releases, as if it had died.
    abandons: f64,
}

pub const BRIEF: Habit =
    Habit { locks: 0..8, ttl_ms: 600, renewals: 0..2, work_ms: 0..3, abandons: 0.002 };

pub const LASTING: Habit =
    Habit { locks: 8..LOCKS, ttl_ms: 8000, renewals: 1..6, work_ms: 20..200, abandons: 0.0 };

fn lock_name(lock: usize) -> String {
    format!("lock-{lock}")
}

fn fence_field(hold: &Hold) -> String {
    format!("fence={}", hold.fence)
}

impl Settled {
    /// The exclusive hold that `grant`, a part of this answer, describes.
    pub fn hold(&self, grant: &Value) -> Hold {
        Hold {
            resource: grant["name"].as_str().unwrap().to_owned(),
            exclusive: true,
            fence: grant["fence"].as_i64().unwrap(),
            acquire: self.span,
            until: self.lease_end(grant),
            ..Hold::default()
        }
    }
}

impl Caller {
    pub async fn use_locks(&mut self, habit: &Habit) {
        let token = self.spare_token.take().unwrap_or_else(|| self.unique());
        let exclusive = self.random.random_bool(0.8);
        let mut locks = vec![self.random.random_range(habit.locks.clone())];
        if self.random.random_bool(0.1) && habit.locks.contains(&(locks[0] + 1)) {
            locks.push(locks[0] + 1);
        }
        let unknown_before = self.history.tally.unknown;
        let (mut holds, in_doubt) = self.acquire(&locks, exclusive, &token, habit).await;
        let mut is_token_clean = self.history.tally.unknown == unknown_before;
        if holds.is_empty() && in_doubt {
            for &lock in &locks {
                self.give_up(&lock_name(lock), &token).await;
            }
        }
        if self.random.random_bool(habit.abandons) {
            is_token_clean = false;
        } else {
            for hold in &mut holds {
                is_token_clean &= self.work_under(hold, &token, habit).await;
            }
        }
        // A late copy of a release names its fence, so it must leave this token's next hold alone.
        self.spare_token = (is_token_clean && !holds.is_empty()).then_some(token);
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
            format!("/locks/{}", lock_name(*lock))
        } else {
            fields["names"] = locks.iter().copied().map(lock_name).collect();
            "/multi-locks".to_owned()
        };
        let request = |via: &Client| via.post(&route).token(token).json(fields.clone());
        let acquired = self.settle(request, &[BUSY, &["upgrade_refused"]].concat()).await;
        if acquired.reply["code"] == "upgrade_refused" {
            // The token's last hold was released, so the store has lost that release.
            self.deny(&route, &acquired, Time::MAX);
        }
        let grants = match acquired.reply["locks"].as_array() {
            _ if !acquired.succeeded() => &[],
            Some(grants) => &grants[..],
            None => std::slice::from_ref(&acquired.reply.json),
        };
        let holds = grants.iter().map(|grant| Hold { exclusive, ..acquired.hold(grant) });
        (holds.collect(), acquired.in_doubt)
    }

    /// Renews or re-enters a few times, and ends the hold. False if the token must not be used again.
    async fn work_under(&mut self, hold: &mut Hold, token: &str, habit: &Habit) -> bool {
        let (name, mut is_clean) = (hold.resource.clone(), true);
        for _ in 0..self.random.random_range(habit.renewals.clone()) {
            sleep_ms(self.random.random_range(habit.work_ms.clone())).await;
            let (answer, count) = if self.random.random_bool(0.2) {
                let mode = if hold.exclusive { "exclusive" } else { "shared" };
                let fields = format!("reenter=true&mode={mode}&ttl={}ms", habit.ttl_ms);
                let request =
                    |via: &Client| via.post(format!("/locks/{name}")).token(token).form(&fields);
                (self.settle_keyed(request, &["lock_busy", "superseded", "not_held"]).await, 2)
            } else {
                let (route, fence) = (format!("/locks/{name}/renew"), fence_field(hold));
                (
                    self.settle(|via| via.post(&route).token(token).form(&fence), &["not_held"])
                        .await,
                    1,
                )
            };
            is_clean &= count == 1 || !answer.in_doubt;
            if count == 2 && answer.is_halted() {
                is_clean = false;
                break;
            }
            if answer.reply["fence"] != hold.fence || answer.reply["count"] != count {
                self.deny(&format!("{hold:?}"), &answer, hold.until);
                hold.until = hold.until.min(self.now());
                self.give_up(&name, token).await;
                return false;
            }
            hold.until = hold.until.max(answer.lease_end(&answer.reply.json));
            if count == 2 {
                let (route, fence) = (format!("/locks/{name}/release"), fence_field(hold));
                let left = self
                    .settle_keyed(|via| via.post(&route).token(token).form(&fence), &["not_held"])
                    .await;
                if left.reply["count"] != 1 {
                    self.deny(&format!("{hold:?}"), &left, hold.until);
                }
            }
        }
        sleep_ms(self.random.random_range(habit.work_ms.clone())).await;
        self.end(&name, hold, token).await;
        is_clean
    }

    /// Releases the hold, or now and then has it evicted.
    pub(super) async fn end(&mut self, name: &str, hold: &mut Hold, token: &str) {
        let fence = fence_field(hold);
        let is_evicted = self.random.random_bool(0.05);
        let request = |via: &Client| match is_evicted {
            true => via.post(format!("/locks/{name}/evict")).form(format!("all=true&{fence}")),
            false => via.delete(format!("/locks/{name}?{fence}")).token(token),
        };
        let ended = self.settle(request, &["not_held"]).await;
        if (!ended.succeeded() || ended.reply["evicted"] == 0) && !ended.in_doubt {
            self.deny(&format!("{hold:?}"), &ended, hold.until);
        }
        hold.until = hold.until.min(ended.span.sent);
    }

    /// Ends whatever hold or place the token may have.
    pub(super) async fn give_up(&mut self, name: &str, token: &str) {
        self.settle(
            |via| via.delete(format!("/locks/{name}?all=true")).token(token),
            &["not_held"],
        )
        .await;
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
