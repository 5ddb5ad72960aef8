//! The flags that `run` and `acquire` share.

use std::{env, time::Duration};

use serde_json::{Value, json};

use crate::api::{Hold, Mode};
use crate::cli::client::given;
use crate::cli::failure::{BUSY, OUTDATED};
use crate::cli::values;

#[derive(clap::Args)]
pub struct LockOptions {
    /// The locks to take: all of them, or none
    #[arg(required_unless_present = "pool", num_args = 1..=64)]
    #[arg(value_name = "NAME", value_parser = values::name)]
    names: Vec<String>,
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
    /// Say nothing while the only obstacle is that somebody else has the lock
    #[arg(long, short)]
    pub quiet: bool,

    /// Keep the lock's events this long: 1h to 400d, or 0 to ask for none
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = values::history)]
    #[arg(help_heading = "Deploys")]
    history: Duration,
    /// A remark for the event of the grant, such as the version that is deployed
    #[arg(long, value_name = "TEXT", help_heading = "Deploys")]
    note: Option<String>,
    /// Wait ahead of those with a lower priority: -100 to 100 [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = "Deploys")]
    #[arg(value_parser = clap::value_parser!(i8).range(-100..=100))]
    priority: Option<i8>,
    /// A rising number, such as the pipeline's. Give up if a higher one waits or was granted
    #[arg(long, value_name = "N", help_heading = "Deploys")]
    sequence: Option<u64>,
    /// The exit status when there is a higher --sequence
    #[arg(long, value_name = "STATUS", default_value_t = OUTDATED, help_heading = "Deploys")]
    pub outdated_exit: u8,
    /// Take the lock despite a freeze, on the record (needs an admin key, or one with may_override)
    #[arg(long, help_heading = "Deploys")]
    pub override_freeze: bool,

    /// Take a member of this pool
    #[arg(long, value_name = "NAME", value_parser = values::name, help_heading = "Pools")]
    #[arg(conflicts_with_all = ["shared", "slots"])]
    pool: Option<String>,
    /// Take this many members, all together [default: 1]
    #[arg(long, value_name = "N", requires = "pool", help_heading = "Pools")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    permits: Option<u16>,
    /// Take this very member
    #[arg(long, value_name = "NAME", value_parser = values::name, help_heading = "Pools")]
    #[arg(requires = "pool", conflicts_with = "permits")]
    member: Option<String>,
}

impl LockOptions {
    /// The locks in the order given, and then the pool, which is a lock too.
    pub fn names(&self) -> Vec<&str> {
        self.names.iter().chain(&self.pool).map(String::as_str).collect()
    }

    pub fn is_pool(&self, name: &str) -> bool {
        self.pool.as_deref() == Some(name)
    }

    pub fn mode(&self, name: &str) -> Mode {
        let is_shared = self.shared || self.slots.is_some() || self.is_pool(name);
        if is_shared { Mode::Shared } else { Mode::Exclusive }
    }

    /// The fields of an acquire of `name`, apart from those for the lease and the wait.
    pub fn fields(&self, name: &str) -> Value {
        let owner = self.owner.clone().filter(|owner| !owner.is_empty());
        let is_pool = self.is_pool(name);
        given(json!({
            "owner": owner.unwrap_or_else(default_owner),
            "mode": (!is_pool).then(|| self.mode(name)),
            "slots": self.slots,
            "note": self.note,
            "history": values::duration_field(self.history),
            "priority": self.priority,
            "sequence": self.sequence,
            "override_freeze": self.override_freeze.then_some(true),
            "permits": self.permits.filter(|_| is_pool),
            "member": self.member.as_ref().filter(|_| is_pool),
        }))
    }

    /// Why the existing hold of `name` cannot serve this command.
    pub fn conflict(&self, name: &str, hold: &Hold) -> Option<&'static str> {
        let members = hold.members.as_deref().unwrap_or_default();
        let has_members = members.len() >= self.permits.unwrap_or(1).into()
            && self.member.iter().all(|asked| members.contains(asked));
        if self.is_pool(name) && !has_members {
            Some("is held already, without the members that are asked for")
        } else if self.mode(name) == Mode::Exclusive && hold.mode != Mode::Exclusive {
            Some("is held shared, and cannot be upgraded")
        } else {
            None
        }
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
