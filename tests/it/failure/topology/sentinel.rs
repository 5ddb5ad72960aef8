//! Three Sentinels that watch one primary.

use std::collections::HashMap;

use futures_util::future::join_all;

use super::{Node, Options, Topology};
use crate::support::*;

pub const MASTER: &str = "main";

/// Sentinel's own rhythms, which no configuration line sets. At their defaults, an old primary takes some ten
/// seconds to rejoin, and a Sentinel that was frozen stands aside for thirty.
const PERIODS: &str = "SENTINEL DEBUG info-period 500 ping-period 200 ask-period 200 publish-period 200 tilt-period 1000";

type Fields = HashMap<String, String>;

impl Topology {
    pub(super) async fn start_sentinels(&mut self, options: &Options<'_>) {
        let config = format!(
            "sentinel monitor {MASTER} 127.0.0.1 {} 2
            sentinel down-after-milliseconds {MASTER} 1000
            sentinel failover-timeout {MASTER} 2500
            sentinel parallel-syncs {MASTER} 2
            {}",
            self.nodes[0].public_port(),
            options.sentinel_config
        );
        let start = |_| Node::start(&config, &["--sentinel"], options.tls);
        self.sentinels = join_all((0..3).map(start)).await;
        self.hasten_sentinels().await;
    }

    /// Needed again after a Sentinel restarts.
    pub async fn hasten_sentinels(&self) {
        for sentinel in &self.sentinels {
            sentinel.run(&PERIODS.split(' ').collect::<Vec<_>>()).await;
        }
    }

    pub(super) async fn sentinels_agree(&self) -> bool {
        let [primary] = self.primaries().await[..] else { return false };
        let port = self.nodes[primary].public_port().to_string();
        for sentinel in &self.sentinels {
            let master: Fields = sentinel.query(&["SENTINEL", "MASTER", MASTER]).await;
            let replicas: Vec<Fields> = sentinel.query(&["SENTINEL", "REPLICAS", MASTER]).await;
            let is_fit = |replica: &Fields| {
                replica["flags"] == "slave" && replica["master-link-status"] == "ok"
            };
            let agrees = master["port"] == port
                && master["flags"] == "master"
                && master["num-other-sentinels"] == "2"
                && replicas.len() == self.nodes.len() - 1
                && replicas.iter().all(is_fit);
            if !agrees {
                return false;
            }
        }
        true
    }

    /// Returns once every Sentinel names another primary.
    pub(super) async fn fail_over_by_sentinel(&self, primary: usize) {
        let old_port = self.nodes[primary].public_port();
        let has_moved = async |sentinel: &Node| {
            let words = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER];
            sentinel.query::<(String, u16)>(&words).await.1 != old_port
        };
        eventually("Sentinel fails over", async || {
            let leader = &self.sentinels[0];
            if has_moved(leader).await {
                return true;
            }
            // Refused while one is in progress, or while no replica is fit.
            let mut order = redis::cmd("SENTINEL");
            order.arg("FAILOVER").arg(MASTER).exec_async(&mut leader.connection().await).await.ok();
            sleep_ms(100).await;
            false
        })
        .await;
        for sentinel in &self.sentinels {
            eventually("the Sentinels hear of it", async || has_moved(sentinel).await).await;
        }
    }
}
