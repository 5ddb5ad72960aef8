//! Who sent a request, and which names they may touch or see.

use super::{Code, Problem};

/// Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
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

/// The server puts an `Arc<Caller>` into every request that reaches a feature's route.
#[derive(Debug)]
pub struct Caller {
    /// The API key's name; none where no key is configured.
    pub name: Option<String>,
    pub role: Role,
    /// None allows every name.
    pub prefixes: Option<Vec<String>>,
}

impl Caller {
    /// The name that events show and that scopes idempotency keys; empty for nobody.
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
        let detail = format!("This API key may not use {what}: its prefixes are {allowed:?}.");
        Problem::new(Code::Forbidden, detail)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_keeps_only_what_both_prefixes_allow() {
        let prefixes = ["ci:b", "shop", "ci:a", "ci:a:x"].map(String::from).to_vec();
        let caller = Caller { name: None, role: Role::Read, prefixes: Some(prefixes) };
        assert_eq!(caller.narrow(""), ["ci:a", "ci:b", "shop"]);
        assert_eq!(caller.narrow("ci"), ["ci:a", "ci:b"]);
        assert_eq!(caller.narrow("shop:mug"), ["shop:mug"]);
        assert!(caller.narrow("ci:c").is_empty());
    }
}
