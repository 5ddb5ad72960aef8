//! The processes of one round.

use std::path::Path;

use futures_util::future::join_all;
use tempfile::NamedTempFile;

use crate::configuration::{Configuration, Store};
use crate::faults::Fault;
use crate::patroni::Patroni;
use crate::support::*;
use crate::topology::{Node, Options, Shape, Topology};

const INSTANCES: usize = 3;

pub struct System {
    pub instances: Vec<Service>,
    /// Instances that an upgrade has stopped.
    pub replaced: Vec<Service>,
    /// One in front of each Redis node, where the service is told their addresses and does not discover them.
    pub proxies: Vec<Proxy>,
    topology: Option<Topology>,
    patroni: Option<Patroni>,
    /// The flags that name the store, and the configuration's own.
    flags: Vec<String>,
    /// libfaketime reads from this file how far the store's clock is off.
    pub clock_offset: NamedTempFile,
    /// That of the embedded store, or of a lone Redis.
    pub disk: SlowDisk,
}

impl System {
    pub async fn start(configuration: &Configuration, binary: &Path) -> Self {
        let mut system = Self {
            instances: Vec::new(),
            replaced: Vec::new(),
            proxies: Vec::new(),
            topology: None,
            patroni: None,
            flags: Vec::new(),
            clock_offset: NamedTempFile::new().unwrap(),
            disk: SlowDisk::new(),
        };
        std::fs::write(&system.clock_offset, "+0").unwrap();
        let offset = system.clock_offset.path().display().to_string();
        let [(_, slow_disk), (disk_variable, disk)] = system.disk.variables();
        // libc comes before the allocators, which call the clock while libfaketime is still loading.
        let libraries = format!("{slow_disk} /usr/$LIB/faketime/libfaketimeMT.so.1 libc.so.6");
        let fake_clock_and_disk = [
            ("LD_PRELOAD", &*libraries),
            (disk_variable, &disk),
            ("FAKETIME_TIMESTAMP_FILE", &offset),
            ("FAKETIME_CACHE_DURATION", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ];
        match configuration.store {
            Store::Embedded => {}
            Store::VolatileRedis => {
                system.start_redis(Shape::Primary { replicas: 0 }, "appendonly no").await;
            }
            Store::Redis(shape) => {
                system.start_redis(shape, "appendfsync always\nrepl-backlog-size 64mb").await;
                if configuration.faults.contains(&Fault::StepClockBack) {
                    system.redis().nodes[0].restart_with_env(&fake_clock_and_disk).await;
                }
            }
            Store::Postgres(settings) => {
                let patroni = Patroni::start(settings).await;
                system.flags.push(format!("--postgres-url={}", patroni.url()));
                system.patroni = Some(patroni);
            }
        }
        system.flags.extend(configuration.flags.iter().map(|&flag| flag.to_owned()));
        let count = if matches!(configuration.store, Store::Embedded) { 1 } else { INSTANCES };
        system.instances = join_all((0..count).map(|_| system.launch(binary).start())).await;
        system
    }

    pub fn launch(&self, binary: &Path) -> Launch {
        // The window is long enough for any retry here. A full sync of a whole round's records would dwarf a failover.
        Service::launch_binary(binary)
            .with_defaults()
            .args(["--idempotency-window=90s"])
            .args(&self.flags)
            .envs(self.disk.variables())
    }

    async fn start_redis(&mut self, shape: Shape, config: &str) {
        let topology = Topology::with(shape, &Options { config, ..Options::default() }).await;
        if let Shape::Primary { .. } | Shape::RedLock { .. } = shape {
            self.proxies =
                join_all(topology.nodes.iter().map(|node| Proxy::to(node.address()))).await;
        }
        self.flags = topology.flags_by(|node: &Node| {
            let mut fronted = topology.nodes.iter().zip(&self.proxies);
            let proxy = fronted.find(|(behind, _)| behind.port() == node.port());
            proxy.map_or_else(|| node.public_url(), |(_, proxy)| proxy.redis_url())
        });
        self.topology = Some(topology);
    }

    pub fn redis(&mut self) -> &mut Topology {
        self.topology.as_mut().expect("this fault needs Redis")
    }

    pub fn postgres(&mut self) -> Option<&mut Patroni> {
        self.patroni.as_mut()
    }

    /// Waits until every node has its role again.
    pub async fn settle(&mut self) {
        if let Some(topology) = &self.topology {
            topology.settle().await;
        }
        if let Some(patroni) = &mut self.patroni {
            patroni.settle().await;
        }
    }
}
