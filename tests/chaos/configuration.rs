//! The deployments that are put to the test, and what each promises.

use crate::faults::Fault::{self, *};
use crate::topology::Shape;

pub struct Configuration {
    pub name: &'static str,
    /// `None` for the embedded store.
    pub shape: Option<Shape>,
    pub min_replicas: usize,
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
        shape: None,
        min_replicas: 0,
        promises_safety: true,
        faults: &[KillInstance, FreezeInstance],
        rides_out: &[],
    },
    Configuration {
        name: "redis",
        shape: Some(Shape::Primary { replicas: 0 }),
        min_replicas: 0,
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
        ],
        rides_out: &[],
    },
    Configuration {
        name: "sentinel",
        shape: Some(Shape::Sentinel { replicas: 2 }),
        min_replicas: 0,
        promises_safety: false,
        faults: ON_SENTINEL,
        rides_out: &[KillPrimary, FreezePrimary, KillReplica, FreezeReplica, KillSentinel],
    },
    Configuration {
        name: "sentinel-some",
        shape: Some(Shape::Sentinel { replicas: 2 }),
        min_replicas: 1,
        promises_safety: false,
        faults: ON_SENTINEL,
        rides_out: &[KillPrimary, FreezePrimary, KillReplica, FreezeReplica, KillSentinel],
    },
    Configuration {
        name: "sentinel-all",
        shape: Some(Shape::Sentinel { replicas: 1 }),
        min_replicas: 1,
        promises_safety: true,
        faults: ON_SENTINEL,
        rides_out: &[KillSentinel],
    },
    Configuration {
        name: "cluster",
        shape: Some(Shape::Cluster { replicas: 1 }),
        min_replicas: 0,
        promises_safety: false,
        faults: ON_CLUSTER,
        rides_out: &[KillPrimary, FreezePrimary, KillReplica, FreezeReplica],
    },
    Configuration {
        name: "cluster-all",
        shape: Some(Shape::Cluster { replicas: 1 }),
        min_replicas: 1,
        promises_safety: true,
        faults: ON_CLUSTER,
        rides_out: &[],
    },
    Configuration {
        name: "redlock",
        shape: Some(Shape::RedLock { nodes: 3 }),
        min_replicas: 0,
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
];

pub fn named(name: &str) -> &'static Configuration {
    ALL.iter().find(|configuration| configuration.name == name).unwrap_or_else(|| {
        let names: Vec<_> = ALL.iter().map(|configuration| configuration.name).collect();
        panic!("no configuration {name:?}: choose from {names:?}")
    })
}
