//! A Cluster of three primaries, and moving its slots as `redis-cli --cluster reshard` does.

use super::{Node, Topology};
use crate::support::*;

pub const PRIMARIES: usize = 3;
const SLOTS: usize = 16_384;

pub const CONFIG: &str = "cluster-enabled yes
    cluster-node-timeout 1000
    cluster-replica-validity-factor 0
    cluster-allow-replica-migration no";

async fn id(node: &Node) -> String {
    node.query(&["CLUSTER", "MYID"]).await
}

/// One line of `CLUSTER NODES`, without what differs between observers.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    id: String,
    flags: String,
    primary: String,
    slots: Vec<String>,
}

async fn members(node: &Node) -> Vec<Member> {
    let lines = node.query::<String>(&["CLUSTER", "NODES"]).await.replace("myself,", "");
    let mut members: Vec<_> = lines
        .lines()
        .map(|line| line.split(' ').map(str::to_owned).collect::<Vec<_>>())
        .map(|words| Member {
            id: words[0].clone(),
            flags: words[2].clone(),
            primary: words[3].clone(),
            slots: words[8..].to_vec(),
        })
        .collect();
    members.sort();
    members
}

impl Member {
    fn owns(&self, slot: u16) -> bool {
        self.slots.iter().filter(|range| !range.starts_with('[')).any(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            (first.parse().unwrap()..=last.parse().unwrap()).contains(&slot)
        })
    }
}

/// A slot on its way from one primary to another.
pub struct Migration<'a> {
    slot: String,
    source: &'a Node,
    target: &'a Node,
}

impl Topology {
    pub(super) async fn form_cluster(&self) {
        for (index, node) in self.nodes.iter().enumerate() {
            node.run(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]).await;
        }
        for (index, node) in self.nodes.iter().enumerate() {
            if index < PRIMARIES {
                let first = (index * SLOTS / PRIMARIES).to_string();
                let last = ((index + 1) * SLOTS / PRIMARIES - 1).to_string();
                node.run(&["CLUSTER", "ADDSLOTSRANGE", &first, &last]).await;
            }
            for other in &self.nodes[..index] {
                node.run(&["CLUSTER", "MEET", "127.0.0.1", &other.public_port().to_string()]).await;
            }
        }
        eventually("the nodes know each other", async || self.cluster_agrees().await).await;
        for (index, replica) in self.nodes.iter().enumerate().skip(PRIMARIES) {
            replica.run(&["CLUSTER", "REPLICATE", &id(&self.nodes[index % PRIMARIES]).await]).await;
        }
    }

    pub(super) async fn cluster_agrees(&self) -> bool {
        let view = members(&self.nodes[0]).await;
        let is_well = |member: &Member| matches!(&*member.flags, "master" | "slave");
        if view.len() != self.nodes.len() || !view.iter().all(is_well) {
            return false;
        }
        for node in &self.nodes {
            let info = node.query::<String>(&["CLUSTER", "INFO"]).await;
            if !info.contains("cluster_state:ok") || members(node).await != view {
                return false;
            }
        }
        true
    }

    /// With `["FORCE"]`, the old primary is not asked first, as if the Cluster had lost sight of it.
    pub async fn fail_over_in_cluster(&self, replica: usize, options: &[&str]) {
        let replica = &self.nodes[replica];
        let mut order = redis::cmd("CLUSTER");
        order.arg("FAILOVER").arg(options);
        eventually("the replica takes over", async || {
            // An election can be lost, and the order is refused once it has been won.
            order.exec_async(&mut replica.connection().await).await.ok();
            sleep_ms(300).await;
            replica.info("role").await == "master"
        })
        .await;
    }

    pub async fn slot_of(&self, key: &str) -> u16 {
        self.nodes[0].query(&["CLUSTER", "KEYSLOT", key]).await
    }

    pub async fn owner_of(&self, slot: u16) -> usize {
        let view = members(&self.nodes[0]).await;
        let owner = view.iter().find(|member| member.owns(slot)).unwrap();
        for (index, node) in self.nodes.iter().enumerate() {
            if id(node).await == owner.id {
                return index;
            }
        }
        unreachable!("the owner is one of the nodes")
    }

    /// The slots of the keys that match a pattern.
    pub async fn slots_in_use(&self, pattern: &str) -> Vec<u16> {
        let mut slots = Vec::new();
        for primary in self.primaries().await {
            let node = &self.nodes[primary];
            let mut asked = redis::pipe();
            for key in node.query::<Vec<String>>(&["KEYS", pattern]).await {
                asked.cmd("CLUSTER").arg("KEYSLOT").arg(key);
            }
            if !asked.is_empty() {
                let mut connection = node.connection().await;
                slots.extend(asked.query_async::<Vec<u16>>(&mut connection).await.unwrap());
            }
        }
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// Begins to move a slot to the next primary.
    pub async fn migrate(&self, slot: u16) -> Migration<'_> {
        let (owner, primaries) = (self.owner_of(slot).await, self.primaries().await);
        let next = primaries.iter().find(|&&primary| primary > owner).unwrap_or(&primaries[0]);
        let (slot, source, target) = (slot.to_string(), &self.nodes[owner], &self.nodes[*next]);
        target.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(source).await]).await;
        source.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(target).await]).await;
        Migration { slot, source, target }
    }
}

impl Migration<'_> {
    /// Moves up to this many keys. False if none was left.
    pub async fn move_keys(&self, count: usize) -> bool {
        let words = ["CLUSTER", "GETKEYSINSLOT", &self.slot, &count.to_string()];
        let keys: Vec<Vec<u8>> = self.source.query(&words).await;
        if keys.is_empty() {
            return false;
        }
        let mut migrate = redis::cmd("MIGRATE");
        migrate.arg(("127.0.0.1", self.target.public_port(), "", 0, 10_000, "KEYS")).arg(keys);
        migrate.exec_async(&mut self.source.connection().await).await.unwrap();
        true
    }

    pub async fn finish(self) {
        while self.move_keys(500).await {}
        let target_id = id(self.target).await;
        for node in [self.target, self.source] {
            node.run(&["CLUSTER", "SETSLOT", &self.slot, "NODE", &target_id]).await;
        }
    }
}
