//! Holds writes back while a backup or a restore works. The other side is `lua/runtime/pause.lua`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::partition::Partition;
use crate::store::Shard;
use crate::store::format::Format;

/// How long writes stay paused after the process has died. Waiters outlive this.
const LEASE: Duration = Duration::from_secs(4);
const RENEW_EVERY: Duration = Duration::from_millis(500);
const LAPSED: &str = "the pause of the store's writes ran out, since this command or Redis stalled";

#[derive(Clone)]
pub struct Pause {
    pub partition: Arc<Partition>,
    /// The format key as the pause found it.
    pub format: Option<Format>,
    /// The value of the key `paused`.
    value: String,
}

/// Runs `work` with `shard`, or else every shard, paused on all these partitions. Fails if any
/// pause lapsed meanwhile.
pub async fn while_paused<T>(
    partitions: &[Arc<Partition>],
    shard: Option<Shard>,
    work: impl AsyncFnOnce(&[Pause]) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let (mut pauses, mut renewals) = (Vec::new(), Vec::new());
    let outcome = async {
        for partition in partitions.iter().filter(|it| shard.is_none_or(|shard| it.has(shard))) {
            let pause = Pause::take(partition, shard).await?;
            renewals.push(AbortOnDropHandle::new(tokio::spawn(pause.clone().keep_renewing())));
            pauses.push(pause);
        }
        let value = work(&pauses).await?;
        // A renewal never takes a pause anew, so one that succeeds now shows that it held throughout.
        for pause in &pauses {
            pause.renew(None).await?;
        }
        Ok(value)
    }
    .await;
    for pause in &pauses {
        // If this fails, the lease ends the pause.
        let _ = pause.call("release", None).await;
    }
    outcome
}

impl Pause {
    async fn take(partition: &Arc<Partition>, shard: Option<Shard>) -> anyhow::Result<Self> {
        let value =
            format!("{} {}", shard.map_or("*", Shard::tag), partition.context.identity.instance);
        let mut pause = Self { partition: partition.clone(), format: None, value };
        // The pause of a process that was killed is waited out.
        let deadline = Instant::now() + LEASE + RENEW_EVERY;
        loop {
            if let Some(found) = pause.call("take", None).await? {
                pause.format = (!found.is_empty()).then(|| Format::parse(&found));
                return Ok(pause);
            }
            ensure!(Instant::now() < deadline, "another backup or restore is using the store");
            sleep(Duration::from_millis(50)).await;
        }
    }

    async fn keep_renewing(self) {
        loop {
            sleep(RENEW_EVERY).await;
            // A lapse is reported by the last renewal, in `while_paused`.
            let _ = self.renew(None).await;
        }
    }

    /// Extends the lease, and stores `format` if there is one.
    async fn renew(&self, format: Option<&Format>) -> anyhow::Result<()> {
        self.call("renew", format).await?.map(drop).context(LAPSED)
    }

    /// Runs a MessagePack list of commands.
    pub async fn write(&self, commands: &[u8]) -> anyhow::Result<()> {
        let mut call = self.partition.script("runtime/restore");
        let reply: Option<String> =
            self.partition.query(call.arg(&self.value).arg(commands)).await?;
        reply.map(drop).context(LAPSED)
    }

    async fn call(&self, action: &str, format: Option<&Format>) -> anyhow::Result<Option<String>> {
        let mut call = self.partition.script("runtime/pause");
        call.arg(action).arg(&self.value).arg(LEASE.as_millis() as u64);
        self.partition.query(call.arg(format.map(Format::to_string))).await
    }
}

/// Stores `format` on each of these partitions, and waits for their replicas.
pub async fn set_format(pauses: &[Pause], format: &Format) -> anyhow::Result<()> {
    for pause in pauses {
        pause.renew(Some(format)).await?;
    }
    for pause in pauses {
        pause.partition.replicate().await?;
    }
    Ok(())
}
