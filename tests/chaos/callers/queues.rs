//! Callers that use what needs a queue: slots, pools, kept places, priorities, sequences and freezes.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::locks::BUSY;
use super::{Caller, Settled};
use crate::history::{Freeze, Hold, Span, Time};
use crate::support::*;

const KEEP_PLACE: Time = Time::from_secs(2);
const FREEZE: Time = Time::from_millis(1000);

impl Caller {
    pub async fn create_pool(&mut self) {
        self.settle(|via| via.put("/pools/pool").form("size=3"), &[]).await;
    }

    /// Each slot and each member is checked as an exclusive lock of its own.
    pub async fn use_slot_or_member(&mut self) {
        let token = self.unique();
        let (name, route, what) = match self.random.random_range(0..4) {
            0 | 1 => ("slots", "/locks/slots", "slots=2".to_owned()),
            2 => (
                "pool",
                "/pools/pool/acquire",
                format!("member={}", self.random.random_range(0..3)),
            ),
            _ => (
                "pool",
                "/pools/pool/acquire",
                format!("permits={}", self.random.random_range(1..3)),
            ),
        };
        let fields = format!("ttl=2s&wait=250ms&{what}");
        let acquired = self.settle(|via| via.post(route).token(&token).form(&fields), BUSY).await;
        let Some(hold) = self.hold_briefly(name, &acquired, &token).await else { return };
        let slot = [acquired.reply["slot"].clone()];
        for part in acquired.reply["members"].as_array().map_or(&slot[..], Vec::as_slice) {
            self.history.holds.push(Hold { resource: format!("{name} {part}"), ..hold.clone() });
        }
    }

    /// Waits in short requests that keep their place, as the command and the clients do.
    pub async fn wait_by_polling(&mut self) {
        let (token, priority) = (self.unique(), *[0, 0, 0, 1].choose(&mut self.random).unwrap());
        let fields =
            format!("ttl=1s&wait=20ms&keep_place={}s&priority={priority}", KEEP_PLACE.as_secs());
        let (began, mut queued_since, mut kept_until) = (self.now(), None, Time::MAX);
        let acquired = loop {
            let poll =
                self.settle(|via| via.post("/locks/fair").token(&token).form(&fields), BUSY).await;
            if poll.in_doubt || poll.span.answered >= kept_until {
                queued_since = None;
            }
            // It waits past the end of the round, so that a waiter who was starved shows in the history.
            // A halt ends the wait, since the place may be among what was lost.
            if poll.succeeded() || poll.is_halted() {
                break poll;
            }
            if poll.reply["code"] == "lock_busy" && !poll.in_doubt {
                queued_since.get_or_insert(poll.span.answered);
            }
            // The margin allows for a store's clock that is not quite the callers'.
            kept_until = poll.last_sent + KEEP_PLACE / 2;
        };
        sleep_ms(15).await;
        if let Some(hold) = self.hold_briefly("fair", &acquired, &token).await {
            let acquire = Span { sent: began, ..hold.acquire };
            self.history.holds.push(Hold { acquire, priority, queued_since, ..hold });
        }
    }

    /// Pipelines are numbered by the time, and some arrive out of order.
    pub async fn deploy(&mut self) {
        let token = self.unique();
        let sequence = self.now().as_millis() as u64 + self.random.random_range(0..40);
        let fields = format!("ttl=1s&wait=100ms&history=1h&sequence={sequence}");
        let request = |via: &Client| via.post("/locks/gate:deploy").token(&token).form(&fields);
        let acquired =
            self.settle(request, &["lock_busy", "superseded", "outdated", "frozen"]).await;
        if let Some(hold) = self.hold_briefly("gate:deploy", &acquired, &token).await {
            self.history.holds.push(Hold { sequence: Some(sequence), ..hold });
        }
        sleep_ms(10).await;
    }

    pub async fn freeze(&mut self) {
        let fields = format!("reason=chaos&ttl={}ms", FREEZE.as_millis());
        let frozen = self.settle(|via| via.put("/freezes/gate:").form(&fields), &[]).await;
        let until = frozen.span.sent + FREEZE - super::CLOCK_SLACK;
        self.history.freezes.push(Freeze { prefix: "gate:", from: frozen.span.answered, until });
        sleep_ms(2 * FREEZE.as_millis() as u64).await;
    }

    /// Holds a lock that only one other request wants, and times how soon that gets it.
    pub async fn time_a_hand_over(&mut self) {
        let (route, token) = (format!("/locks/{}", self.unique()), self.unique());
        let held = self.settle(|via| via.post(&route).token(&token).form("ttl=8s"), BUSY).await;
        if !held.succeeded() {
            return;
        }
        let via = self.world.instances.choose(&mut self.random).unwrap();
        let waiter = via.post(&route).form("ttl=1s&wait=4s").timeout(super::TIMEOUT).spawn();
        sleep_ms(50).await;
        let released = self.settle(|via| via.delete(&route).token(&token), &["not_held"]).await;
        if waiter.outcome().await.is_ok() {
            self.history
                .hand_overs
                .push(Span { sent: released.span.answered, answered: self.now() });
        }
        sleep_ms(50).await;
    }

    /// Ends the hold that `acquired` granted, and returns it. After a refusal it clears up.
    async fn hold_briefly(&mut self, name: &str, acquired: &Settled, token: &str) -> Option<Hold> {
        if !acquired.succeeded() {
            if acquired.in_doubt {
                self.give_up(name, token).await;
            }
            return None;
        }
        let mut hold = acquired.hold(&acquired.reply.json);
        sleep_ms(self.random.random_range(0..8)).await;
        self.end(name, &mut hold, token).await;
        Some(hold)
    }
}
