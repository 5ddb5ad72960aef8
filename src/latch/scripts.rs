//! Calls the latch scripts, and waits for a latch to open.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::Latches;
use crate::http::{Answer, Code, Memo, Problem};
use crate::ids::random_id;
use crate::store::{Area, Call, Library, Reply, Script, StoreError, module};

const LIBRARY: Library = &[module!("lib/latches")];

static CREATE: Script = Script::new(module!("latch/create"), LIBRARY).change();
static COUNT_DOWN: Script = Script::new(module!("latch/count_down"), LIBRARY).change();
static REMOVE: Script = Script::new(module!("latch/remove"), LIBRARY).change();
static READ: Script = Script::new(module!("latch/read"), LIBRARY);

#[derive(Clone, Serialize, ToSchema)]
pub struct LatchView {
    name: String,
    remaining: u64,
    open: bool,
    /// Until it disappears.
    ttl_ms: u64,
    /// Tells this latch from an earlier or later one of the same name.
    #[serde(skip)]
    life: String,
}

impl LatchView {
    fn parse(name: &str, record: &str) -> Result<Self, StoreError> {
        let [remaining, ttl_ms, life] = Reply::parts(record, ' ')?;
        let (remaining, ttl_ms) = (Reply::digits(remaining)?, Reply::digits(ttl_ms)?);
        Ok(Self { name: name.into(), remaining, open: remaining == 0, ttl_ms, life: life.into() })
    }
}

pub struct Sight {
    present: Option<LatchView>,
    /// An open latch of this name that was deleted a moment ago.
    just_deleted: Option<LatchView>,
}

fn unknown(name: &str) -> Problem {
    let detail = format!("There is no latch {name:?}: it was never made, was deleted, or ran out.");
    Problem::new(Code::UnknownLatch, detail)
}

impl Latches {
    /// Also says whether the latch is new.
    pub async fn create(
        &self,
        name: &str,
        count: u64,
        ttl_ms: u64,
        memo: &Memo,
    ) -> Result<Answer<(bool, LatchView)>, Problem> {
        let call = CREATE.call(Area::of(name)).text(name).number(count).number(ttl_ms);
        let mut reply = self.change(name, call.text(&random_id()), memo).await?;
        let record = reply.text()?;
        let [is_new, view] = Reply::parts(&record, ' ')?;
        Ok(Answer::of(&reply, (is_new == "1", LatchView::parse(name, view)?)))
    }

    pub async fn count_down(
        &self,
        name: &str,
        party: &str,
        memo: &Memo,
    ) -> Result<Answer<LatchView>, Problem> {
        let call = COUNT_DOWN.call(Area::of(name)).text(name).text(party);
        let mut reply = self.change(name, call, memo).await?;
        let view = LatchView::parse(name, &reply.text()?)?;
        Ok(Answer::of(&reply, view))
    }

    pub async fn remove(&self, name: &str, memo: &Memo) -> Result<Answer<()>, Problem> {
        let call = REMOVE.call(Area::of(name)).text(name);
        Ok(Answer::of(&self.change(name, call, memo).await?, ()))
    }

    pub async fn read(&self, name: &str) -> Result<LatchView, Problem> {
        self.look(name).await?.present.ok_or_else(|| unknown(name))
    }

    pub async fn wait(self: Arc<Self>, name: &str, wait: Duration) -> Result<LatchView, Problem> {
        let (latches, watched) = (self.clone(), Arc::<str>::from(name));
        let watch = self.watchers.watch(name, move || {
            let (latches, name) = (latches.clone(), watched.clone());
            async move {
                let sight = latches.look(&name).await?;
                let ends_in_ms = sight.present.as_ref().map(|latch| latch.ttl_ms);
                Ok((sight, ends_in_ms))
            }
        });
        let mut awaited_life = None;
        let outcome = watch.until(wait, |sight| {
            if awaited_life.is_none() {
                awaited_life = sight.present.as_ref().map(|latch| latch.life.clone());
            }
            let mut seen = [&sight.present, &sight.just_deleted].into_iter().flatten();
            match seen.find(|latch| Some(&latch.life) == awaited_life.as_ref()) {
                Some(latch) => latch.open.then(|| Ok(latch.clone())),
                None => Some(Err(unknown(name))),
            }
        });
        outcome.await?.unwrap_or_else(|last| {
            let remaining = last.present.as_ref().map_or(0, |latch| latch.remaining);
            let detail = format!("{name:?} is still closed, with {remaining} to go. Wait again.");
            Err(Problem::new(Code::LatchClosed, detail).with("latch", &last.present))
        })
    }

    async fn look(&self, name: &str) -> Result<Sight, StoreError> {
        let mut reply = self.store.run(READ.call(Area::of(name)).text(name)).await?;
        let mut next = || {
            let record = Some(reply.text()?).filter(|record| !record.is_empty());
            record.map(|record| LatchView::parse(name, &record)).transpose()
        };
        Ok(Sight { present: next()?, just_deleted: next()? })
    }

    async fn change(&self, name: &str, call: Call, memo: &Memo) -> Result<Reply, Problem> {
        let reply = self.store.run(call.text(memo.as_str())).await?;
        match reply.tag() {
            "ok" | "replayed" => Ok(reply),
            "mismatch" => Err(Memo::mismatch()),
            "unknown_latch" => Err(unknown(name)),
            "exists" => Err(Problem::new(
                Code::LatchExists,
                format!(
                    "{name:?} exists, open or with another count: delete it, or use a new name."
                ),
            )),
            _ => Err(Reply::malformed().into()),
        }
    }
}
