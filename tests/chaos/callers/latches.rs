//! Callers that count latches down.

use super::Caller;
use crate::history::Time;

const COUNT: i64 = 3;

impl Caller {
    /// Each party must count exactly once, however often its request is repeated.
    pub async fn use_latch(&mut self) {
        let route = format!("/latches/{}", self.unique());
        let fields = format!("count={COUNT}&ttl=3m");
        self.settle(|via| via.put(&route).form(&fields), &[]).await;
        for party in 1..=COUNT {
            let count_down = format!("{route}/count-down?party={party}");
            let counted = self.settle(|via| via.post(&count_down), &["unknown_latch"]).await;
            if counted.reply["remaining"] != COUNT - party {
                return self.deny(&count_down, &counted, Time::MAX);
            }
        }
        let wait = format!("{route}/wait?timeout=1s");
        let opened = self.settle(|via| via.get(&wait), &["unknown_latch", "latch_closed"]).await;
        if !opened.succeeded() {
            self.deny(&wait, &opened, Time::MAX);
        }
        crate::support::sleep_ms(20).await;
    }
}
