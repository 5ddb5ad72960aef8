//! The thread that owns the file. It makes one transaction of each batch.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::clock::Clock;
use super::commits::CountFile;
use super::journal::Journal;
use super::wall_time;
use crate::store::StoreError;
use crate::store::hosted::{Host, Output};
use crate::store::queue::{Group, Job};

/// Expired strings deleted with each batch: more than most batches add.
const PURGED_PER_BATCH: u32 = 512;
/// How often a disk that has failed is tried again.
const PROBE_EVERY: Duration = Duration::from_millis(500);

pub struct Worker {
    pub host: Host<Journal>,
    pub clock: Clock,
    /// How many of the wall clock's steps are on disk.
    pub saved_steps: usize,
    pub count_file: Option<CountFile>,
    /// Why the disk takes no writes, while it takes none.
    pub disk_failure: Arc<Mutex<Option<StoreError>>>,
    pub probed_at: Instant,
}

impl Worker {
    pub fn serve(&mut self, mut jobs: Vec<Job<StoreError>>) {
        if self.disk_failure.lock().is_some() && self.probed_at.elapsed() > PROBE_EVERY {
            self.probe_disk();
        }
        if let Some(failure) = self.disk_failure.lock().clone() {
            // A try could end in "unknown". Releases are worth that risk.
            let is_new_work =
                |job: &mut Job<_>| job.call.script.is_change && !job.call.script.is_urgent;
            jobs.extract_if(.., is_new_work).for_each(|job| job.answer(Err(failure.clone())));
        }
        // This fails while a restore, or a backup that retires the store, has the write lock.
        if let Err(error) = self.host.data().tables.execute("BEGIN IMMEDIATE", []) {
            return jobs.into_iter().for_each(|job| job.answer(Err(error.clone())));
        }
        let (groups, began) = (Group::claim(jobs, false), Instant::now());
        match self.commit(&groups) {
            Ok(output) => self.host.answer(groups, &output, began),
            Err(error) => {
                tracing::error!(target: "lockstock::repeating", %error, "the embedded store failed");
                // A commit whose fsync failed is still in the log, where a restart would find it. The
                // probe writes over it before anybody hears of the failure.
                self.probe_disk();
                groups.into_iter().for_each(|group| group.fail(&error));
            }
        }
    }

    /// What the groups wrote is on disk when this succeeds.
    fn commit(&mut self, groups: &[Group<StoreError>]) -> Result<Output, StoreError> {
        let data_version = self.host.data().begin()?;
        let (now_us, changes) = (self.clock.now_us(), self.host.data().tables.0.total_changes());
        let output = self.host.run(groups, None, now_us)?;
        let mut journal = self.host.data();
        journal.save()?;
        let tables = &journal.tables;
        let mut saved_steps = self.saved_steps;
        if self.disk_failure.lock().is_none() {
            saved_steps = wall_time::save(tables, saved_steps)?;
            tables.purge(now_us / 1000, PURGED_PER_BATCH)?;
        }
        let has_written = tables.0.total_changes() != changes;
        let commits = has_written.then(|| tables.count_commit()).transpose()?;
        tables.commit()?;
        journal.committed(data_version);
        self.saved_steps = saved_steps;
        if let (Some(file), Some(commits)) = (&self.count_file, commits)
            && let Err(error) = file.write(commits)
        {
            tracing::warn!(
                target: "lockstock::repeating",
                %error,
                "cannot count the commits, so a loss of the latest ones would go unnoticed"
            );
        }
        Ok(output)
    }

    fn probe_disk(&mut self) {
        let failure = self.host.data().tables.probe().err();
        *self.disk_failure.lock() = failure
            .map(|error| StoreError::Unavailable(format!("its disk takes no writes: {error}")));
        self.probed_at = Instant::now();
    }
}
