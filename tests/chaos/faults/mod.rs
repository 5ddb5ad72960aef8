//! Breaking a system, and repairing it.

mod postgres;
mod redis;

use rand::RngExt;
use rand::rngs::StdRng;
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::support::*;
use crate::system::System;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillInstance,
    FreezeInstance,
    /// The embedded store can make no file any longer.
    FillDisk,
    /// The store's flushes hang.
    SlowDisk,
    KillPrimary,
    FreezePrimary,
    CutOffPrimary,
    LosePrimaryReplies,
    KillReplica,
    FreezeReplica,
    /// Replication gets through only now and then.
    SlowReplication,
    KillSentinel,
    KillLockNode,
    FreezeLockNode,
    CutOffLockNode,
    LoseLockNodeReplies,
    KillLockMajority,
    DropConnections,
    FlushScripts,
    /// Redis passes no notification between the instances.
    LoseNotifications,
    FillMemory,
    /// A step forward ends leases early, as the manual says, so only a step back is promised to be safe.
    StepClockBack,
    /// The old primary stays up.
    PlannedFailover,
    /// The primary goes on alone for a while, and then a replica that missed all that takes over.
    FailoverWithReplicationCut,
    /// A Redis without a log is killed a while after its last snapshot.
    RestartFromSnapshot,
    Reshard,
}

/// What is left to undo.
pub enum Damage {
    None,
    DeadInstance(usize),
    FrozenInstance(usize),
    FullDisk(usize),
    HungDisk,
    Redis(redis::Damage),
    Postgres(postgres::Damage),
}

impl System {
    pub async fn inflict(&mut self, fault: Fault, random: &mut StdRng) -> Damage {
        let instance = random.random_range(0..self.instances.len());
        match fault {
            Fault::KillInstance => {
                self.instances[instance].kill();
                Damage::DeadInstance(instance)
            }
            Fault::FreezeInstance => {
                self.instances[instance].signal(Signal::SIGSTOP);
                Damage::FrozenInstance(instance)
            }
            Fault::FillDisk => {
                self.limit_file_size(instance, Some(0));
                Damage::FullDisk(instance)
            }
            Fault::SlowDisk => {
                self.disk.hang();
                Damage::HungDisk
            }
            _ => match self.postgres() {
                Some(patroni) => {
                    patroni.inflict(fault, random).await.map_or(Damage::None, Damage::Postgres)
                }
                None => {
                    self.inflict_on_redis(fault, random).await.map_or(Damage::None, Damage::Redis)
                }
            },
        }
    }

    pub async fn repair(&mut self, damage: Damage) {
        match damage {
            Damage::None => {}
            Damage::DeadInstance(instance) => self.instances[instance].restart().await,
            Damage::FrozenInstance(instance) => self.instances[instance].signal(Signal::SIGCONT),
            Damage::FullDisk(instance) => self.limit_file_size(instance, None),
            Damage::HungDisk => self.disk.heal(),
            Damage::Redis(damage) => self.repair_redis(damage).await,
            Damage::Postgres(damage) => self.postgres().unwrap().repair(damage).await,
        }
    }

    fn limit_file_size(&self, instance: usize, bytes: Option<u64>) {
        let pid = Pid::from_raw(self.instances[instance].process.pid().cast_signed());
        prlimit(pid, Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
    }
}

/// Turns a fault on and off a few times, so that work gets through in bursts.
async fn stutter(mut set_broken: impl FnMut(bool), random: &mut StdRng) {
    for _ in 0..3 {
        set_broken(true);
        sleep_ms(random.random_range(200..900)).await;
        set_broken(false);
        sleep_ms(30).await;
    }
}
