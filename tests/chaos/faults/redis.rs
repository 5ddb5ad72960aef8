//! The faults of Redis, in each of its topologies.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::{Fault, stutter};
use crate::support::*;
use crate::system::System;
use crate::topology::Shape;

pub enum Damage {
    DeadNodes(Vec<usize>),
    FrozenNode(usize),
    DeadSentinel(usize),
    BrokenProxy(usize),
    /// With the command that undoes it on every node.
    Setting(&'static [&'static str]),
}

impl System {
    pub(super) async fn inflict_on_redis(
        &mut self,
        fault: Fault,
        random: &mut StdRng,
    ) -> Option<Damage> {
        use Fault::*;
        let node = self.victim(fault, random).await;
        let store = self.redis();
        match fault {
            KillPrimary | KillReplica | KillLockNode => {
                store.nodes[node].kill();
                return Some(Damage::DeadNodes(vec![node]));
            }
            RestartFromSnapshot => {
                store.nodes[node].run(&["SAVE"]).await;
                sleep_ms(1000).await;
                store.nodes[node].kill();
                return Some(Damage::DeadNodes(vec![node]));
            }
            KillLockMajority => {
                let others: Vec<_> =
                    (1..store.nodes.len()).filter(|&other| other != node).collect();
                others.iter().for_each(|&other| store.nodes[other].kill());
                return Some(Damage::DeadNodes(others));
            }
            FreezePrimary | FreezeReplica | FreezeLockNode => {
                store.nodes[node].freeze();
                return Some(Damage::FrozenNode(node));
            }
            CutOffPrimary | CutOffLockNode => {
                self.proxies[node].black_hole();
                return Some(Damage::BrokenProxy(node));
            }
            LosePrimaryReplies | LoseLockNodeReplies => {
                self.proxies[node].drop_replies();
                return Some(Damage::BrokenProxy(node));
            }
            KillSentinel => {
                let sentinel = random.random_range(0..store.sentinels.len());
                store.sentinels[sentinel].kill();
                return Some(Damage::DeadSentinel(sentinel));
            }
            LoseNotifications => {
                self.on_every_node(&["ACL", "SETUSER", "default", "-publish"]).await;
                return Some(Damage::Setting(&["ACL", "SETUSER", "default", "+@all"]));
            }
            FillMemory => {
                self.on_every_node(&["CONFIG", "SET", "maxmemory", "1"]).await;
                return Some(Damage::Setting(&["CONFIG", "SET", "maxmemory", "0"]));
            }
            SlowReplication => {
                let replica = &mut store.nodes[node];
                stutter(|is_on| if is_on { replica.freeze() } else { replica.thaw() }, random)
                    .await;
            }
            StepClockBack => {
                let seconds: i32 =
                    std::fs::read_to_string(&self.clock_offset).unwrap().parse().unwrap();
                // The file is replaced whole, since libfaketime may read it at any moment.
                let next = self.clock_offset.path().with_extension("next");
                std::fs::write(&next, format!("{:+}", seconds - 1)).unwrap();
                std::fs::rename(next, &self.clock_offset).unwrap();
                sleep_ms(2000).await;
            }
            DropConnections => {
                self.on_every_node(&["CLIENT", "KILL", "TYPE", "normal"]).await;
                self.on_every_node(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
            }
            FlushScripts => {
                self.on_every_node(&["SCRIPT", "FLUSH"]).await;
                for primary in self.redis().primaries().await {
                    // A node that has just become a replica refuses this.
                    let mut connection = self.redis().nodes[primary].connection().await;
                    let _ = redis::cmd("FUNCTION").arg("FLUSH").exec_async(&mut connection).await;
                }
            }
            PlannedFailover => drop(store.fail_over(node).await),
            FailoverWithReplicationCut => self.fail_over_with_replication_cut(node).await,
            Reshard => self.reshard(random).await,
            KillInstance | FreezeInstance | FillDisk | SlowDisk => {
                panic!("{fault:?} is no fault of Redis")
            }
        }
        None
    }

    pub(super) async fn repair_redis(&mut self, damage: Damage) {
        match damage {
            Damage::DeadNodes(nodes) => {
                for node in nodes {
                    self.redis().nodes[node].restart().await;
                }
            }
            Damage::FrozenNode(node) => self.redis().nodes[node].thaw(),
            Damage::DeadSentinel(sentinel) => {
                self.redis().sentinels[sentinel].restart().await;
                self.redis().hasten_sentinels().await;
            }
            Damage::BrokenProxy(node) => self.proxies[node].heal(),
            Damage::Setting(command) => self.on_every_node(command).await,
        }
    }

    async fn victim(&mut self, fault: Fault, random: &mut StdRng) -> usize {
        let store = self.redis();
        let mut candidates = store.primaries().await;
        if let Shape::RedLock { .. } = store.shape {
            // The first is the store for stock, which the `redis` configuration covers.
            candidates.remove(0);
        }
        if matches!(fault, Fault::KillReplica | Fault::FreezeReplica | Fault::SlowReplication) {
            candidates = (0..store.nodes.len()).filter(|node| !candidates.contains(node)).collect();
        }
        *candidates.choose(random).unwrap()
    }

    async fn on_every_node(&mut self, command: &[&str]) {
        for node in &self.redis().nodes {
            node.run(command).await;
        }
    }

    async fn fail_over_with_replication_cut(&mut self, primary: usize) {
        let store = self.redis();
        let replicas = store.replicas_of(primary).await;
        for &replica in &replicas {
            store.nodes[replica].cut_replication().await;
        }
        // By default the service waits a second for the replicas, and then goes on without them.
        sleep_ms(2000).await;
        match store.shape {
            Shape::Cluster { .. } => store.fail_over_in_cluster(replicas[0], &["FORCE"]).await,
            _ => drop(store.fail_over(primary).await),
        }
        for replica in replicas {
            store.nodes[replica].heal_replication().await;
        }
    }

    /// Moves the slot of the stock, or that of one lock, a few keys at a time at first.
    async fn reshard(&mut self, random: &mut StdRng) {
        let store = self.redis();
        let pattern = if random.random_bool(0.3) { "*sku-0" } else { "*:lock:lock-*" };
        if let Some(&slot) = store.slots_in_use(pattern).await.choose(random) {
            let migration = store.migrate(slot).await;
            for _ in 0..4 {
                migration.move_keys(1).await;
                sleep_ms(50).await;
            }
            migration.finish().await;
        }
    }
}
