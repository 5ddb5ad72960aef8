//! How many connections and waits this process can afford.
//!
//! The limit on waits is always below the limit on connections. Otherwise waiters could take every
//! connection, and the release that they wait for could not get in.

use std::fs::read_to_string;
use std::path::Path;

use anyhow::{Context, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use procfs_core::{FromRead, ProcessCGroups};

use super::listener::MAX_REFUSALS;
use super::options::Options;

const DEFAULT_CONNECTIONS: usize = 60_000;
/// Descriptors for the store's connections and files, and for the runtime.
const OWN_FILES: usize = 96;
/// Memory for the program, the store's buffers and the bodies that are being read.
const OWN_BYTES: usize = 128 << 20;
/// Memory for one connection: a waiter, or a request head of the greatest size.
const CONNECTION_BYTES: usize = 32 << 10;
const TLS_CONNECTION_BYTES: usize = 64 << 10;

pub struct Capacity {
    pub connections: usize,
    pub waits: usize,
    /// The limit of the system that lowered the defaults, if one did.
    lowered_by: Option<String>,
}

impl Capacity {
    /// Raises the soft file limit, and fits the limits that no flag sets into what the system allows.
    pub fn claim(options: &Options) -> anyhow::Result<Self> {
        let system = System {
            files: raise_file_limit().context("cannot read the limit on open files")?,
            bytes: memory_cap(),
            connection_bytes: if options.tls_files().is_some() {
                TLS_CONNECTION_BYTES
            } else {
                CONNECTION_BYTES
            },
        };
        system.fit(options.max_connections.map(usize::from), options.max_waits.map(usize::from))
    }

    pub fn report(&self) {
        if let Some(limit) = &self.lowered_by {
            tracing::info!(
                max_connections = self.connections,
                max_waits = self.waits,
                "limits lowered to fit {limit}"
            );
        }
    }
}

struct System {
    files: usize,
    bytes: usize,
    connection_bytes: usize,
}

impl System {
    fn fit(&self, connections: Option<usize>, waits: Option<usize>) -> anyhow::Result<Capacity> {
        let by_files = self.files.saturating_sub(OWN_FILES + MAX_REFUSALS);
        let by_memory =
            self.bytes.saturating_sub(OWN_BYTES).max(self.bytes / 4) / self.connection_bytes;
        let file_limit = format!("the limit of {} open files (ulimit -n)", self.files);

        let affordable = DEFAULT_CONNECTIONS.min(by_files).min(by_memory);
        let lowered_by = (connections.is_none() && affordable < DEFAULT_CONNECTIONS).then(|| {
            if by_files <= by_memory {
                file_limit.clone()
            } else {
                format!("the memory cap of {} MiB", self.bytes >> 20)
            }
        });

        // A flag overrules the estimate of memory, but nothing overrules the file limit.
        let needed = waits.map_or(2, |waits| waits.saturating_add(waits.div_ceil(5)));
        let connections = connections.unwrap_or(affordable.max(needed));
        ensure!(
            connections <= by_files,
            "{connections} connections do not fit {file_limit}, which leaves room for {by_files}: \
             raise it, or lower --max-connections and --max-waits"
        );
        let waits = waits.unwrap_or((connections - connections.div_ceil(6)).max(1));
        ensure!(
            waits < connections,
            "--max-connections ({connections}) must be above --max-waits ({waits}), or waiters could shut out releases"
        );
        Ok(Capacity { connections, waits, lowered_by })
    }
}

fn raise_file_limit() -> nix::Result<usize> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    // macOS reports no hard limit, yet refuses to go that far.
    let raised = [hard, 1 << 16, 10_240]
        .into_iter()
        .find(|&wanted| wanted >= soft && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok());
    Ok(usize::try_from(raised.unwrap_or(soft)).unwrap_or(usize::MAX))
}

/// The tightest cap on memory: of `ulimit -d`, and of this process's control groups in either version.
fn memory_cap() -> usize {
    let mut files = Vec::new();
    for group in ProcessCGroups::from_file("/proc/self/cgroup").into_iter().flatten() {
        let (root, file) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", "memory.max"),
            [controller] if controller == "memory" => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => continue,
        };
        let ancestors = Path::new(group.pathname.trim_start_matches('/')).ancestors();
        files.extend(ancestors.map(|up| Path::new(root).join(up).join(file)));
    }
    let caps = files.iter().filter_map(|file| read_to_string(file).ok()?.trim().parse().ok());
    let ulimit = getrlimit(Resource::RLIMIT_DATA).ok().and_then(|(soft, _)| soft.try_into().ok());
    caps.chain(ulimit).min().unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(
        files: usize,
        mib: usize,
        connections: Option<usize>,
        waits: Option<usize>,
    ) -> Option<(usize, usize)> {
        let system = System { files, bytes: mib << 20, connection_bytes: CONNECTION_BYTES };
        system.fit(connections, waits).ok().map(|capacity| (capacity.connections, capacity.waits))
    }

    #[test]
    fn defaults_shrink_to_the_tighter_limit() {
        assert_eq!(fit(1 << 20, 16_384, None, None), Some((60_000, 50_000)));
        assert_eq!(fit(20_000, 16_384, None, None), Some((19_840, 16_533)));
        assert_eq!(fit(20_000, 512, None, None), Some((12_288, 10_240)));
        assert_eq!(fit(20_000, 64, None, None), Some((512, 426)));
    }

    #[test]
    fn flags_overrule_memory_but_not_files_or_headroom() {
        assert_eq!(fit(1 << 20, 512, None, Some(100_000)), Some((120_000, 100_000)));
        assert_eq!(fit(20_000, 16_384, None, Some(10)), Some((19_840, 10)));
        assert_eq!(fit(20_000, 16_384, Some(30_000), None), None);
        assert_eq!(fit(20_000, 16_384, Some(100), Some(100)), None);
        assert_eq!(fit(64, 16_384, None, None), None);
    }
}
