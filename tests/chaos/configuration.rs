//! The deployments that are put to the test, and what each promises.

use crate::faults::Fault::{self, *};
use crate::patroni::Settings;
use crate::topology::Shape;

#[derive(Clone, Copy)]
pub enum Store {
    Embedded,
    Redis(Shape),
    /// One Redis as it comes: it has snapshots, and no log.
    VolatileRedis,
    Postgres(Settings),
}

/// Every configuration promises that no lock is granted twice and no unit is sold twice.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub name: &'static str,
    pub store: Store,
    /// The service's flags, beside those that name the store.
    pub flags: &'static [&'static str],
    pub faults: &'static [Fault],
    /// The faults that it serves through. After any other, it serves again once the fault is repaired.
    pub rides_out: &'static [Fault],
    /// The faults that can lose acknowledged writes. No other may halt the store.
    /// The first is sure to lose some, and every round opens with it.
    pub loses_to: &'static [Fault],
}

/// In each, the old primary may go on for a while without its replicas.
const LOSSY_ON_REDIS: &[Fault] = &[FailoverWithReplicationCut, FreezePrimary, PlannedFailover];

const ON_SENTINEL: &[Fault] = &[
    KillInstance,
    FreezeInstance,
    KillPrimary,
    FreezePrimary,
    KillReplica,
    FreezeReplica,
    SlowReplication,
    LoseNotifications,
    KillSentinel,
    DropConnections,
    FlushScripts,
    PlannedFailover,
    FailoverWithReplicationCut,
];

const ON_CLUSTER: &[Fault] = &[
    KillInstance,
    FreezeInstance,
    KillPrimary,
    FreezePrimary,
    KillReplica,
    FreezeReplica,
    SlowReplication,
    LoseNotifications,
    Reshard,
    DropConnections,
    FlushScripts,
    PlannedFailover,
    FailoverWithReplicationCut,
];

const ON_POSTGRES: &[Fault] = &[
    KillInstance,
    FreezeInstance,
    KillPrimary,
    FreezePrimary,
    CutOffPrimary,
    LosePrimaryReplies,
    KillReplica,
    FreezeReplica,
    SlowReplication,
    DropConnections,
    PlannedFailover,
    FailoverWithReplicationCut,
];

const POSTGRES_RIDES_OUT: &[Fault] = &[
    KillPrimary,
    FreezePrimary,
    CutOffPrimary,
    KillReplica,
    FreezeReplica,
    FailoverWithReplicationCut,
];

const ON_LOCK_NODES: &[Fault] =
    &[KillLockNode, FreezeLockNode, CutOffLockNode, LoseLockNodeReplies];

pub const ALL: &[Configuration] = &[
    Configuration {
        name: "embedded",
        store: Store::Embedded,
        flags: &[],
        faults: &[KillInstance, FreezeInstance, FillDisk, SlowDisk],
        rides_out: &[],
        loses_to: &[],
    },
    Configuration {
        name: "redis",
        store: Store::Redis(Shape::Primary { replicas: 0 }),
        flags: &[],
        faults: &[
            KillInstance,
            FreezeInstance,
            KillPrimary,
            FreezePrimary,
            CutOffPrimary,
            LosePrimaryReplies,
            DropConnections,
            FlushScripts,
            LoseNotifications,
            FillMemory,
            SlowDisk,
            StepClockBack,
        ],
        rides_out: &[LoseNotifications],
        loses_to: &[],
    },
    Configuration {
        name: "redis-snapshot",
        store: Store::VolatileRedis,
        flags: &["--allow-volatile"],
        faults: &[
            KillInstance,
            FreezeInstance,
            RestartFromSnapshot,
            KillPrimary,
            FreezePrimary,
            CutOffPrimary,
            LosePrimaryReplies,
            DropConnections,
        ],
        rides_out: &[],
        loses_to: &[RestartFromSnapshot, KillPrimary],
    },
    Configuration {
        name: "sentinel",
        store: Store::Redis(Shape::Sentinel { replicas: 2 }),
        flags: &[],
        faults: ON_SENTINEL,
        rides_out: &[KillPrimary, FreezePrimary, KillReplica, FreezeReplica, KillSentinel],
        loses_to: LOSSY_ON_REDIS,
    },
    Configuration {
        name: "sentinel-all",
        store: Store::Redis(Shape::Sentinel { replicas: 1 }),
        flags: &["--min-replicas=1"],
        faults: ON_SENTINEL,
        rides_out: &[KillSentinel],
        loses_to: &[],
    },
    Configuration {
        name: "cluster",
        store: Store::Redis(Shape::Cluster { replicas: 1 }),
        flags: &[],
        faults: ON_CLUSTER,
        rides_out: &[KillPrimary, FreezePrimary, KillReplica, FreezeReplica],
        loses_to: LOSSY_ON_REDIS,
    },
    Configuration {
        name: "cluster-all",
        store: Store::Redis(Shape::Cluster { replicas: 1 }),
        flags: &["--min-replicas=1"],
        faults: ON_CLUSTER,
        rides_out: &[],
        loses_to: &[],
    },
    Configuration {
        name: "redlock",
        store: Store::Redis(Shape::RedLock { nodes: 3 }),
        flags: &[],
        faults: &[
            KillInstance,
            FreezeInstance,
            KillLockNode,
            FreezeLockNode,
            CutOffLockNode,
            LoseLockNodeReplies,
            KillLockMajority,
            DropConnections,
            FlushScripts,
        ],
        rides_out: ON_LOCK_NODES,
        loses_to: &[],
    },
    Configuration {
        name: "postgres",
        store: Store::Postgres(Settings { is_synchronous: true, leader_seconds: 5 }),
        flags: &[],
        faults: ON_POSTGRES,
        rides_out: POSTGRES_RIDES_OUT,
        loses_to: &[],
    },
    Configuration {
        name: "postgres-async",
        store: Store::Postgres(Settings { is_synchronous: false, leader_seconds: 5 }),
        flags: &["--allow-volatile"],
        faults: ON_POSTGRES,
        rides_out: POSTGRES_RIDES_OUT,
        loses_to: &[FailoverWithReplicationCut, KillPrimary, FreezePrimary, CutOffPrimary],
    },
];

impl Configuration {
    /// RedLock has no queue, and so no kept places, slots, priorities, sequences or pools.
    pub fn has_queues(&self) -> bool {
        !matches!(self.store, Store::Redis(Shape::RedLock { .. }))
    }
}

pub fn named(name: &str) -> &'static Configuration {
    ALL.iter().find(|configuration| configuration.name == name).unwrap_or_else(|| {
        let names: Vec<_> = ALL.iter().map(|configuration| configuration.name).collect();
        panic!("no configuration {name:?}: choose from {names:?}")
    })
}
