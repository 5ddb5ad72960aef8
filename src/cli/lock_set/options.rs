//! The flags that `run` and `acquire` share.

use std::{env, time::Duration};

use crate::cli::{failure::BUSY, values};

#[derive(clap::Args)]
pub struct LockOptions {
    /// The locks to take: all of them, or none
    #[arg(required = true, num_args = 1..=64, value_name = "NAME", value_parser = values::name)]
    pub names: Vec<String>,
    /// Give up after this long; 0 tries once [default: wait without end]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub wait: Option<Duration>,
    /// The lease: how long the lock stays held with no renewal [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub ttl: Option<Duration>,
    /// Share the lock with other --shared holders, as readers do
    #[arg(long)]
    shared: bool,
    /// Admit N holders at once, each with a slot from 0 to N-1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub slots: Option<u16>,
    /// The label that others see [default: the CI job's URL, or user, host and pid]
    #[arg(long, env = "LOCKSTOCK_OWNER")]
    owner: Option<String>,
    /// The exit status when the lock is not granted in time
    #[arg(long, value_name = "STATUS", default_value_t = BUSY)]
    pub busy_exit: u8,
    /// Do not report on the wait
    #[arg(long, short)]
    pub quiet: bool,
}

impl LockOptions {
    pub fn mode(&self) -> &'static str {
        if self.shared || self.slots.is_some() { "shared" } else { "exclusive" }
    }

    pub fn owner(&self) -> String {
        self.owner.clone().filter(|owner| !owner.is_empty()).unwrap_or_else(default_owner)
    }
}

fn default_owner() -> String {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let github = || {
        let (server, repository) = (variable("GITHUB_SERVER_URL")?, variable("GITHUB_REPOSITORY")?);
        Some(format!("{server}/{repository}/actions/runs/{}", variable("GITHUB_RUN_ID")?))
    };
    let mut owner = github().or_else(|| variable("CI_JOB_URL")).unwrap_or_else(|| {
        let uid = nix::unistd::geteuid();
        let user = nix::unistd::User::from_uid(uid).ok().flatten();
        let user = user.map_or_else(|| uid.to_string(), |user| user.name);
        let host = nix::unistd::gethostname().unwrap_or_default();
        format!("{user}@{} pid {}", host.display(), std::process::id())
    });
    owner.truncate(owner.floor_char_boundary(256));
    owner
}
