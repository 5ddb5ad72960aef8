//! Breaking a system, and repairing it.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::support::*;
use crate::system::System;
use crate::topology::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillInstance,
    FreezeInstance,
    KillPrimary,
    FreezePrimary,
    CutOffPrimary,
    LosePrimaryReplies,
    KillReplica,
    FreezeReplica,
    KillSentinel,
    KillLockNode,
    FreezeLockNode,
    CutOffLockNode,
    LoseLockNodeReplies,
    KillLockMajority,
    DropConnections,
    FlushScripts,
    /// The old primary stays up.
    PlannedFailover,
    /// The primary goes on alone for a while, and then a replica that missed all that takes over.
    FailoverWithReplicationCut,
    Reshard,
}

/// What is left to undo.
pub enum Damage {
    None,
    DeadInstance(usize),
    FrozenInstance(usize),
    DeadNodes(Vec<usize>),
    FrozenNode(usize),
    DeadSentinel(usize),
    BrokenProxy(usize),
}

impl System {
    pub async fn inflict(&mut self, fault: Fault, random: &mut StdRng) -> Damage {
        use Fault::*;
        let instance = random.random_range(0..self.instances.len());
        match fault {
            KillInstance => {
                self.instances[instance].kill();
                Damage::DeadInstance(instance)
            }
            FreezeInstance => {
                self.instances[instance].signal(Signal::SIGSTOP);
                Damage::FrozenInstance(instance)
            }
            KillPrimary | KillReplica | KillLockNode => {
                let node = self.victim(fault, random).await;
                self.store().nodes[node].kill();
                Damage::DeadNodes(vec![node])
            }
            KillLockMajority => {
                let (spared, store) = (self.victim(fault, random).await, self.store());
                let nodes: Vec<_> = (1..store.nodes.len()).filter(|&node| node != spared).collect();
                nodes.iter().for_each(|&node| store.nodes[node].kill());
                Damage::DeadNodes(nodes)
            }
            FreezePrimary | FreezeReplica | FreezeLockNode => {
                let node = self.victim(fault, random).await;
                self.store().nodes[node].freeze();
                Damage::FrozenNode(node)
            }
            CutOffPrimary | CutOffLockNode => {
                let node = self.victim(fault, random).await;
                self.proxies[node].black_hole();
                Damage::BrokenProxy(node)
            }
            LosePrimaryReplies | LoseLockNodeReplies => {
                let node = self.victim(fault, random).await;
                self.proxies[node].drop_replies();
                Damage::BrokenProxy(node)
            }
            KillSentinel => {
                let sentinel = random.random_range(0..self.store().sentinels.len());
                self.store().sentinels[sentinel].kill();
                Damage::DeadSentinel(sentinel)
            }
            DropConnections => {
                self.on_every_node(&["CLIENT", "KILL", "TYPE", "normal"]).await;
                self.on_every_node(&["CLIENT", "KILL", "TYPE", "pubsub"]).await
            }
            FlushScripts => self.on_every_node(&["SCRIPT", "FLUSH"]).await,
            PlannedFailover => {
                let primary = self.victim(fault, random).await;
                self.store().fail_over(primary).await;
                Damage::None
            }
            FailoverWithReplicationCut => {
                let primary = self.victim(fault, random).await;
                self.fail_over_with_replication_cut(primary).await
            }
            Reshard => self.reshard(random).await,
        }
    }

    pub async fn repair(&mut self, damage: Damage) {
        match damage {
            Damage::None => {}
            Damage::DeadInstance(instance) => self.instances[instance].restart().await,
            Damage::FrozenInstance(instance) => self.instances[instance].signal(Signal::SIGCONT),
            Damage::DeadNodes(nodes) => {
                for node in nodes {
                    self.store().nodes[node].restart().await;
                }
            }
            Damage::FrozenNode(node) => self.store().nodes[node].thaw(),
            Damage::DeadSentinel(sentinel) => {
                self.store().sentinels[sentinel].restart().await;
                self.store().hasten_sentinels().await;
            }
            Damage::BrokenProxy(node) => self.proxies[node].heal(),
        }
    }

    async fn victim(&mut self, fault: Fault, random: &mut StdRng) -> usize {
        let store = self.store();
        let mut candidates = store.primaries().await;
        if let Shape::RedLock { .. } = store.shape {
            // The first is the store for stock, which the `redis` configuration covers.
            candidates.remove(0);
        }
        if matches!(fault, Fault::KillReplica | Fault::FreezeReplica) {
            candidates = (0..store.nodes.len()).filter(|node| !candidates.contains(node)).collect();
        }
        *candidates.choose(random).unwrap()
    }

    async fn on_every_node(&mut self, command: &[&str]) -> Damage {
        for node in &self.store().nodes {
            node.run(command).await;
        }
        Damage::None
    }

    async fn fail_over_with_replication_cut(&mut self, primary: usize) -> Damage {
        let store = self.store();
        let replicas = store.replicas_of(primary).await;
        for &replica in &replicas {
            store.nodes[replica].cut_replication().await;
        }
        sleep_ms(600).await;
        match store.shape {
            Shape::Cluster { .. } => store.fail_over_in_cluster(replicas[0], &["FORCE"]).await,
            _ => drop(store.fail_over(primary).await),
        }
        for replica in replicas {
            store.nodes[replica].heal_replication().await;
        }
        Damage::None
    }

    /// Moves the slot of the stock, or that of one lock, a few keys at a time at first.
    async fn reshard(&mut self, random: &mut StdRng) -> Damage {
        let store = self.store();
        let pattern = if random.random_bool(0.3) { "*sku-0" } else { "*:lock:lock-*" };
        if let Some(&slot) = store.slots_in_use(pattern).await.choose(random) {
            let migration = store.migrate(slot).await;
            for _ in 0..4 {
                migration.move_keys(1).await;
                sleep_ms(50).await;
            }
            migration.finish().await;
        }
        Damage::None
    }
}
