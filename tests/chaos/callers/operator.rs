//! The operator, who watches for a halt, puts things right, and resumes.

use tokio_util::sync::CancellationToken;

use super::Caller;
use crate::history::{Halt, History, Time};
use crate::support::*;

const POLL_MS: u64 = 100;

impl Caller {
    /// Attends to every halt until `done` is cancelled.
    pub async fn operate(mut self, done: CancellationToken) -> History {
        while !done.is_cancelled() {
            if let Some(notice) = self.read_halt().await {
                self.attend(notice).await;
            }
            sleep_ms(POLL_MS).await;
        }
        self.history
    }

    async fn read_halt(&mut self) -> Option<Reply> {
        self.turn_began = self.now();
        let notice = self.settle(|via| via.get("/halt"), &[]).await.reply;
        (notice["halted"] == true).then_some(notice)
    }

    async fn attend(&mut self, mut notice: Reply) {
        eprintln!("  a halt at {:.2?}: {notice:?}", self.now());
        self.world.halts.send_modify(|count| *count += 1);
        // A halt that has an end needs nothing, unless a further loss takes that end away.
        while !notice["ends_at"].is_null() {
            sleep_ms(POLL_MS).await;
            match self.read_halt().await {
                Some(latest) => notice = latest,
                None => return self.note_halt(&notice),
            }
        }

        let _closed_shop = self.world.shop.clone().write_owned().await;
        self.put_things_right().await;
        while let Some(latest) = self.read_halt().await {
            let is_same_loss =
                ["lost_from", "lost_until"].iter().all(|&it| latest[it] == notice[it]);
            notice = latest;
            if !is_same_loss {
                self.put_things_right().await;
            } else if self.time_in(&notice, "leases_end_at") < self.now() {
                self.settle(|via| via.post("/resume"), &[]).await;
                return self.note_halt(&notice);
            }
            sleep_ms(POLL_MS).await;
        }
        self.history.surprises.push(format!("this halt ended without a resume: {notice:?}"));
    }

    /// The callers' freezes are so short that none is left to put back.
    async fn put_things_right(&mut self) {
        self.create_pool().await;
        self.recount_stock().await;
    }

    /// A null stands for the start of the round: everything was lost, or no lease was.
    fn time_in(&self, notice: &Reply, field: &str) -> Time {
        notice[field].as_str().map_or(Time::ZERO, |instant| self.world.time_of(instant))
    }

    fn note_halt(&mut self, notice: &Reply) {
        self.history.halts.push(Halt {
            lost_from: self.time_in(notice, "lost_from"),
            lost_until: self.time_in(notice, "lost_until"),
            ended: self.now(),
            was_resumed: notice["ends_at"].is_null(),
        });
    }
}
