//! Who sent a request, and which names they may touch or see.

use std::time::Duration;

use super::{Problem, Timestamp, Ttl, problem};

/// Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Read,
    Write,
    Admin,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        }
    }
}

/// What an API key's entry says about the locks that it acquires.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LockPolicy {
    pub max_ttl_ms: Option<u64>,
    pub max_priority: Option<i64>,
    /// The least time for which their events are kept.
    pub history_ms: Option<u64>,
    /// An admin may override freezes without this.
    pub may_override: bool,
}

/// The server puts an `Arc<Caller>` into every request that reaches a feature's route.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    /// The API key's name; none where no key is configured.
    pub name: Option<String>,
    /// The `sub` of the caller's ID token, if it came with one.
    pub subject: Option<String>,
    pub role: Role,
    /// None allows every name.
    pub prefixes: Option<Vec<String>>,
    pub policy: LockPolicy,
    pub expires_at: Option<Timestamp>,
    /// None leaves it to [`Lifecycle`](super::Lifecycle).
    pub max_waits: Option<usize>,
}

impl Caller {
    /// The caller of a service that has no keys.
    pub fn anonymous() -> Self {
        Self {
            name: None,
            subject: None,
            role: Role::Admin,
            prefixes: None,
            policy: LockPolicy::default(),
            expires_at: None,
            max_waits: None,
        }
    }

    /// The key's name, which events show and which scopes idempotency keys. Empty without a key.
    pub fn actor(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn sees(&self, name: &str) -> bool {
        self.prefixes.as_ref().is_none_or(|all| all.iter().any(|prefix| name.starts_with(prefix)))
    }

    pub fn admit(&self, name: &str) -> Result<(), Problem> {
        if self.sees(name) { Ok(()) } else { Err(self.forbid(&format!("{name:?}"))) }
    }

    pub fn forbid(&self, what: &str) -> Problem {
        let allowed = self.prefixes.as_deref().unwrap_or_default();
        problem!(Forbidden, "This API key may not use {what}: its prefixes are {allowed:?}.")
    }

    pub fn admit_role(&self, needed: Role) -> Result<(), Problem> {
        if self.role >= needed {
            return Ok(());
        }
        let (key, has, needs) = (self.actor(), self.role.as_str(), needed.as_str());
        Err(problem!(
            Forbidden,
            "This needs the role {needs}, and the key {key:?} has the role {has}."
        ))
    }

    pub fn may_override(&self) -> bool {
        self.role == Role::Admin || self.policy.may_override
    }

    pub fn admit_override(&self) -> Result<(), Problem> {
        if self.may_override() {
            return Ok(());
        }
        let key = self.actor();
        Err(problem!(
            Forbidden,
            "`override_freeze` needs the role admin or `may_override`, and the key {key:?} has neither."
        ))
    }

    /// Refuses a lease that is longer than the key's `max_ttl`.
    pub fn admit_ttl(&self, ttl: Option<Ttl>) -> Result<(), Problem> {
        match (ttl, self.policy.max_ttl_ms) {
            (Some(ttl), Some(max_ms)) if ttl.0 > max_ms => {
                Err(over_cap("ttl", humantime::format_duration(Duration::from_millis(max_ms))))
            }
            _ => Ok(()),
        }
    }

    /// The lease of an acquire. The default is shortened to the key's `max_ttl`, and not refused.
    pub fn lease_ms(&self, ttl: Option<Ttl>, default_ms: u64) -> Result<u64, Problem> {
        self.admit_ttl(ttl)?;
        Ok(Ttl::ms_or(ttl, default_ms.min(self.policy.max_ttl_ms.unwrap_or(default_ms))))
    }

    /// The priority of an acquire. The default of 0 is lowered to the key's `max_priority`.
    pub fn priority(&self, asked: Option<i64>) -> Result<i64, Problem> {
        let max = self.policy.max_priority.unwrap_or(i64::MAX);
        let priority = asked.unwrap_or(max.min(0));
        if priority <= max { Ok(priority) } else { Err(over_cap("priority", max)) }
    }

    /// The `history` of an acquire, raised to the key's minimum. 0 is none.
    pub fn history_ms(&self, asked_ms: u64) -> u64 {
        asked_ms.max(self.policy.history_ms.unwrap_or(0))
    }

    /// Sorted, disjoint prefixes that cover the names under `wanted` which this caller sees.
    pub fn narrow(&self, wanted: &str) -> Vec<String> {
        if self.sees(wanted) {
            return vec![wanted.to_owned()];
        }
        let allowed = self.prefixes.iter().flatten();
        let mut inside: Vec<_> = allowed.filter(|each| each.starts_with(wanted)).cloned().collect();
        inside.sort();
        inside.dedup_by(|later, earlier| later.starts_with(earlier.as_str()));
        inside
    }
}

fn over_cap(field: &str, max: impl std::fmt::Display) -> Problem {
    problem!(Forbidden, "This API key's max_{field} is {max}: ask for a `{field}` of at most that.")
        .with("field", field)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_keeps_only_what_both_prefixes_allow() {
        let prefixes = ["ci:b", "shop", "ci:a", "ci:a:x"].map(String::from).to_vec();
        let caller = Caller { prefixes: Some(prefixes), ..Caller::anonymous() };
        assert_eq!(caller.narrow(""), ["ci:a", "ci:b", "shop"]);
        assert_eq!(caller.narrow("ci"), ["ci:a", "ci:b"]);
        assert_eq!(caller.narrow("shop:mug"), ["shop:mug"]);
        assert!(caller.narrow("ci:c").is_empty());
    }
}
