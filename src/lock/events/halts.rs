//! Notes the start and the end of each halt among the events.

use std::time::Duration;

use crate::api::Timestamp;
use crate::http::{Caller, Text};
use crate::lock::Locks;
use crate::lock::backend::Backend;
use crate::lock::request::Author;
use crate::store::{Halt, Script, Shard, Store, StoreError, arguments};

/// It promises nothing, so that losing the event of a halt does not halt the store again.
static NOTE_HALT: Script = Script::new("lock/note_halt").urgent();

const LOOK_EVERY: Duration = Duration::from_millis(250);

impl Backend {
    /// Watches what this instance knows of the halt of `store`, which costs the store nothing.
    pub async fn record_halts(self, store: Store) {
        let mut noted: Option<Halt> = None;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            // The end of any other halt is noted by the request that ends it, which knows the admin.
            let has_run_out = |halt: &Halt| {
                !halt.is_lasting && Timestamp(halt.leases_end_ms).time_left().is_none()
            };
            let (halt, is_over) = match store.known_halt() {
                Some(halt) if noted != Some(halt) => (halt, false),
                None if let Some(halt) = noted.filter(has_run_out) => (halt, true),
                _ => continue,
            };
            if self.note_halt(Some(halt), is_over, Author::default()).await.is_ok() {
                noted = (!is_over).then_some(halt);
            }
        }
    }

    async fn note_halt(
        &self,
        halt: Option<Halt>,
        is_over: bool,
        author: Author,
    ) -> Result<(), StoreError> {
        let halt = halt.map(|it| arguments! { to: it.last_lost(), reason: it.what_was_lost() });
        let noted = self.ask_majority(|locks| {
            let call =
                NOTE_HALT.call(Shard::FIRST, &arguments! { halt: &halt, is_over, ..&author });
            async move { locks.store.run(call).await }
        });
        noted.await.map(drop)
    }
}

impl Locks {
    /// `halt` is the one that the caller has ended. Without one, this completes an earlier try.
    pub async fn record_resume(
        &self,
        halt: Option<Halt>,
        caller: &Caller,
        note: &Option<Text>,
    ) -> Result<(), StoreError> {
        self.backend.note_halt(halt, true, Author::new(caller, note)).await
    }
}
