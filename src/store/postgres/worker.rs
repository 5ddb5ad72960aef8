//! A thread that serves one queue: each batch is one transaction over the shards that it needs.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::Pool;
use tokio::runtime::Runtime;
use tokio::time::Instant;

use super::cache::Cache;
use super::server::Server;
use super::transaction::Transaction;
use super::{Postgres, primary, rows};
use crate::store::hosted::{Host, Output};
use crate::store::queue::{Group, Job, Receiver};
use crate::store::{Shard, StoreError};

/// How often a batch is tried when each try is certainly rolled back.
const TRIES: usize = 3;
/// A script whose guesses are wrong this often has a long chain of reads. Fetching each miss at once
/// then costs less than starting again for each.
const TRIAL_RUNS: usize = 6;
/// The rows that a worker keeps between batches.
const CACHE_BYTES: usize = 24 << 20;
/// A deposed primary still answers reads. One that has confirmed no commit for this long must do so.
const TRUSTED_FOR: Duration = Duration::from_secs(2);
const PURGE_EVERY: Duration = Duration::from_millis(100);
/// Longer than any transaction lasts, so that none sees a string vanish before its time.
const PURGE_AFTER_MS: i64 = 5000;
/// A clock that is behind the last commit by more than this is worth a warning.
const CLOCK_SLACK_US: i64 = 1_000_000;

/// The groups of each shard, in the order in which they run.
type Batch = HashMap<Shard, Vec<Group<StoreError>>>;

pub struct Worker {
    postgres: Arc<Postgres>,
    /// It drives the worker's connection on this thread, which saves two thread switches in each round trip.
    runtime: Rc<Runtime>,
    /// The server of the last batch, and the connection to it.
    pool: Option<(Arc<Server>, Pool)>,
    receiver: Receiver,
    host: Host<Cache>,
    /// Taken from the queue, and not answered yet.
    jobs: Vec<Job<StoreError>>,
    /// The clock of the last batch. One that writes nothing leaves it nowhere else.
    last_us: i64,
    is_clock_behind: bool,
    purged_at: Instant,
}

impl Worker {
    pub fn run(postgres: Arc<Postgres>, runtime: Runtime, receiver: Receiver) {
        let mut worker = Self {
            host: Host::new(Cache::new(), postgres.identity.clone()),
            postgres,
            runtime: Rc::new(runtime),
            pool: None,
            receiver,
            jobs: Vec::new(),
            last_us: 0,
            is_clock_behind: false,
            purged_at: Instant::now(),
        };
        loop {
            if worker.jobs.is_empty() {
                let Some(jobs) = worker.runtime.block_on(worker.receiver.batch()) else { return };
                worker.jobs = jobs;
            }
            if let Err(error) = worker.serve() {
                worker.jobs.drain(..).for_each(|job| job.answer(Err(error.clone())));
            }
            worker.trim_cache();
        }
    }

    /// An error is for the jobs that are left, of which none was applied.
    fn serve(&mut self) -> Result<(), StoreError> {
        let mut outcome = Ok(());
        for _ in 0..TRIES {
            let server = self.runtime.block_on(primary::current(&self.postgres.primary))?;
            outcome = self.try_batch(&server);
            let Err(error) = &outcome else { break };
            tracing::warn!(%error, "a transaction failed");
            server.lost.cancel();
        }
        outcome
    }

    fn try_batch(&mut self, server: &Arc<Server>) -> Result<(), StoreError> {
        self.receiver.top_up(&mut self.jobs);
        let now = Instant::now();
        self.jobs.retain(|job| job.may_start(now));
        let is_needed = |shard: &Shard| self.jobs.iter().any(|job| job.call.shard == *shard);
        let shards: Vec<_> = Shard::all().filter(is_needed).collect();
        if shards.is_empty() {
            return Ok(());
        }
        let mut transaction = self.begin(server, &shards)?;
        let began = transaction.began;
        self.read_clock(&mut transaction);

        // Calls that came while another instance held the locks join the batch.
        self.receiver.top_up(&mut self.jobs);
        let jobs = self.jobs.extract_if(.., |job| shards.contains(&job.call.shard)).collect();
        let mut batch = Batch::new();
        for group in Group::claim(jobs, true) {
            batch.entry(group.0[0].call.shard).or_default().push(group);
        }
        match self.transact(transaction, &batch) {
            Ok(mut outputs) => {
                for (shard, groups) in batch {
                    match outputs.remove(&shard).expect("every shard has run") {
                        Ok(output) => {
                            self.host.answer(groups, &output, began);
                            self.postgres.relay.send(output.published);
                        }
                        Err(error) => groups.into_iter().for_each(|group| group.fail(&error)),
                    }
                }
                Ok(())
            }
            Err(StoreError::Unknown(why)) => {
                // This comes first, so that the callers' next calls wait for the search.
                server.lost.cancel();
                let unknown = StoreError::Unknown(why.clone());
                batch.into_values().flatten().for_each(|group| group.fail(&unknown));
                Err(StoreError::Unavailable(why))
            }
            Err(error) => {
                self.jobs.extend(batch.into_values().flatten().flat_map(Group::unclaim));
                Err(error)
            }
        }
    }

    fn begin(&mut self, server: &Arc<Server>, shards: &[Shard]) -> Result<Transaction, StoreError> {
        self.pool.take_if(|(last, _)| !Arc::ptr_eq(last, server));
        let (_, pool) = self.pool.get_or_insert_with(|| (server.clone(), server.private_pool()));
        self.runtime.block_on(async {
            Transaction::begin(server, server.connection_from(pool).await?, shards).await
        })
    }

    fn read_clock(&mut self, transaction: &mut Transaction) {
        let steps = &self.postgres.identity.clock_steps;
        steps.note(transaction.server_us as u64 / 1000, transaction.began);
        transaction.now_us = transaction.now_us.max(self.last_us + 1);
        self.last_us = transaction.now_us;
        let behind_us = transaction.now_us - transaction.server_us;
        if behind_us > CLOCK_SLACK_US && !self.is_clock_behind {
            tracing::warn!(
                behind_ms = behind_us / 1000,
                "PostgreSQL's clock has gone back: no lease ends until it has caught up"
            );
        }
        self.is_clock_behind = behind_us > CLOCK_SLACK_US;
    }

    /// Runs the batch and ends the transaction. A shard whose script failed has an error of its own.
    fn transact(
        &mut self,
        transaction: Transaction,
        batch: &Batch,
    ) -> Result<HashMap<Shard, Result<Output, StoreError>>, StoreError> {
        // A commit that no standby has yet can be visible, and a failover may still undo it. So an
        // answer needs a confirmed commit of its own, unless it only reads what was confirmed lately.
        let mut needs_commit = batch.values().flatten().any(|group| group.script().is_change)
            || transaction.server.confirmed_at.lock().elapsed() > TRUSTED_FOR;
        for shard in batch.keys() {
            let set = &mut self.host.data().sets[shard.index()];
            if set.version != Some(transaction.versions[shard.index()]) {
                needs_commit = true;
                set.version = None;
                set.forget_rows();
            }
        }

        let transaction = Rc::new(transaction);
        let outputs = self.run_scripts(&transaction, batch);
        let mut cache = self.host.data();
        cache.fetcher = None;
        let outputs = outputs?;
        let transaction = Rc::into_inner(transaction).expect("the cache has let go of it");

        let mut versions = Vec::new();
        for (shard, output) in &outputs {
            let set = &mut cache.sets[shard.index()];
            if output.is_err() {
                set.roll_back();
            }
            let is_changed = set.writes().next().is_some();
            needs_commit |= is_changed;
            let version =
                if is_changed { rand::random() } else { transaction.versions[shard.index()] };
            versions.push((*shard, version));
        }
        if needs_commit && !versions.is_empty() {
            let mut writes =
                rows::store(batch.keys().flat_map(|at| cache.sets[at.index()].writes()));
            if self.purged_at.elapsed() > PURGE_EVERY {
                self.purged_at = Instant::now();
                writes.push(rows::purge(transaction.server_us / 1000 - PURGE_AFTER_MS));
            }
            self.runtime.block_on(transaction.commit(&versions, writes))?;
        } else {
            self.runtime.block_on(transaction.end())?;
        }
        versions.iter().for_each(|(shard, version)| cache.sets[shard.index()].commit(*version));
        Ok(outputs)
    }

    /// Runs each shard's groups, and again for as long as they rest on a wrong guess.
    fn run_scripts(
        &mut self,
        transaction: &Rc<Transaction>,
        batch: &Batch,
    ) -> Result<HashMap<Shard, Result<Output, StoreError>>, StoreError> {
        let (mut outputs, mut unsettled) = (HashMap::new(), Vec::from_iter(batch.keys().copied()));
        for round in 0.. {
            if round == TRIAL_RUNS {
                self.host.data().fetcher = Some((transaction.clone(), self.runtime.clone()));
            }
            for &shard in &unsettled {
                self.host.data().start(shard);
                let mut seen = self.postgres.identity.losses.seen(Some(shard));
                seen.server = Some(transaction.started_us.to_string());
                seen.server_us = Some(transaction.server_us);
                let output = self.host.run(&batch[&shard], Some(seen), transaction.now_us as u64);
                outputs.insert(shard, output);
            }
            let mut cache = self.host.data();
            unsettled = self.runtime.block_on(cache.fetch_misses(transaction, &unsettled))?;
            if unsettled.is_empty() {
                break;
            }
        }
        Ok(outputs)
    }

    fn trim_cache(&mut self) {
        let sets = &mut self.host.data().sets;
        while sets.iter().map(|set| set.bytes).sum::<usize>() > CACHE_BYTES {
            sets.iter_mut().max_by_key(|set| set.bytes).expect("there are shards").forget_rows();
        }
    }
}
