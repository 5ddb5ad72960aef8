//! The deployments that are put to the test, and what each promises.

use crate::faults::Fault::{self, *};
use crate::patroni::Settings;
use crate::topology::Shape;

#[derive(Clone, Copy)]
pub enum Store {
    Embedded,
    Redis { shape: Shape, min_replicas: usize },
    Postgres(Settings),
}

#[derive(Clone, Copy)]
pub struct Configuration {
    pub name: &'static str,
    pub store: Store,
    /// If false, a failover may lose writes: violations are counted, and only progress is required.
    pub promises_safety: bool,
    pub faults: &'static [Fault],
    /// The faults that it serves through. After any other, it serves again once the fault is repaired.
    pub rides_out: &'static [Fault],
}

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

const ON_LOCK_NODES: &[Fault] =
    &[KillLockNode, FreezeLockNode, CutOffLockNode, LoseLockNodeReplies];

pub const ALL: &[Configuration] = &[
    Configuration {
        name: "embedded",
        store: Store::Embedded,
        promises_safety: true,
        faults: &[KillInstance, FreezeInstance, FillDisk, SlowDisk],
        rides_out: &[],
    },
    Configuration {
        name: "redis",
        store: Store::Redis { shape: Shape::Primary { replicas: 0 }, min_replicas: 0 },
        promises_safety: true,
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
    },
    Configuration {
        name: "sentinel",
        store: Store::Redis { shape: Shape::Sentinel { replicas: 2 }, min_replicas: 0 },
        promises_safety: false,
        faults: ON_SENTINEL,
        rides_out: &[KillPrimary, FreezePrimary, KillReplica, FreezeReplica, KillSentinel],
    },
    Configuration {
        name: "sentinel-some",
        store: Store::Redis { shape: Shape::Sentinel { replicas: 2 }, min_replicas: 1 },
        promises_safety: false,
        faults: ON_SENTINEL,
        rides_out: &[KillPrimary, FreezePrimary, KillReplica, FreezeReplica, KillSentinel],
    },
    Configuration {
        name: "sentinel-all",
        store: Store::Redis { shape: Shape::Sentinel { replicas: 1 }, min_replicas: 1 },
        promises_safety: true,
        faults: ON_SENTINEL,
        rides_out: &[KillSentinel],
    },
    Configuration {
        name: "cluster",
        store: Store::Redis { shape: Shape::Cluster { replicas: 1 }, min_replicas: 0 },
        promises_safety: false,
        faults: ON_CLUSTER,
        rides_out: &[KillPrimary, FreezePrimary, KillReplica, FreezeReplica],
    },
    Configuration {
        name: "cluster-all",
        store: Store::Redis { shape: Shape::Cluster { replicas: 1 }, min_replicas: 1 },
        promises_safety: true,
        faults: ON_CLUSTER,
        rides_out: &[],
    },
    Configuration {
        name: "redlock",
        store: Store::Redis { shape: Shape::RedLock { nodes: 3 }, min_replicas: 0 },
        promises_safety: true,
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
    },
    Configuration {
        name: "postgres",
        store: Store::Postgres(Settings { is_synchronous: true, leader_seconds: 5 }),
        promises_safety: true,
        faults: &[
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
        ],
        rides_out: &[
            KillPrimary,
            FreezePrimary,
            CutOffPrimary,
            KillReplica,
            FreezeReplica,
            FailoverWithReplicationCut,
        ],
    },
];

impl Configuration {
    /// RedLock has no queue, and so no kept places, slots, priorities, sequences or pools.
    pub fn has_queues(&self) -> bool {
        !matches!(self.store, Store::Redis { shape: Shape::RedLock { .. }, .. })
    }
}

pub fn named(name: &str) -> &'static Configuration {
    ALL.iter().find(|configuration| configuration.name == name).unwrap_or_else(|| {
        let names: Vec<_> = ALL.iter().map(|configuration| configuration.name).collect();
        panic!("no configuration {name:?}: choose from {names:?}")
    })
}
