//! Which ID tokens an entry of the keys file admits.

use anyhow::ensure;
use serde_json::Value;
use url::Url;

use super::issuer::is_safe_to_fetch;

/// Every token of an issuer has these, so they narrow nothing.
const COMMON_CLAIMS: [&str; 6] = ["iss", "aud", "exp", "nbf", "iat", "jti"];

/// Anybody can have these issuers sign a token for any audience and any branch. So an entry must pin the
/// account, with one of these claims. A pattern may end in `*` only after the `/` that ends the account's name.
const PUBLIC_ISSUERS: [(&str, &[&str]); 2] = [
    (
        "https://token.actions.githubusercontent.com",
        &[
            "repository",
            "repository_id",
            "repository_owner",
            "repository_owner_id",
            "workflow_ref",
            "enterprise",
            "enterprise_id",
            "sub",
        ],
    ),
    (
        "https://gitlab.com",
        &["project_path", "project_id", "namespace_path", "namespace_id", "sub"],
    ),
];

#[derive(Clone, PartialEq)]
pub struct Trust {
    pub issuer: String,
    audience: String,
    claims: Vec<Claim>,
}

#[derive(Clone, PartialEq)]
pub struct Claim {
    /// Its name, after those of the objects that it lies in.
    pub path: Vec<String>,
    /// A final `*` matches any rest.
    pub pattern: String,
}

impl Trust {
    pub fn new(issuer: &str, audience: &str, claims: Vec<Claim>) -> anyhow::Result<Self> {
        ensure!(
            Url::parse(issuer).is_ok_and(|url| is_safe_to_fetch(&url)),
            "its issuer must be an https URL, or an http one on loopback"
        );
        ensure!(!audience.is_empty(), "it needs an audience, such as \"lockstock\"");
        ensure!(
            claims.iter().all(|claim| !claim.fixed_part().contains('*')),
            "a claim may have a * only at its end"
        );
        ensure!(
            claims.iter().any(Claim::narrows),
            "it needs a claim that narrows it, such as claims = {{ repository = \"acme/shop\" }}"
        );
        let public = PUBLIC_ISSUERS.iter().find(|(url, _)| *url == issuer.trim_end_matches('/'));
        if let Some((_, names)) = public {
            ensure!(
                claims.iter().any(|claim| names.contains(&&*claim.path[0]) && claim.pins_account()),
                "anybody can get a token from this issuer, so it needs a claim that names your account in full: {}",
                names.join(", ")
            );
        }
        Ok(Self { issuer: issuer.into(), audience: audience.into(), claims })
    }

    /// Issuers are not told apart by a final slash, which people add and drop freely.
    pub fn is_issued_by(&self, issuer: &str) -> bool {
        self.issuer.trim_end_matches('/') == issuer.trim_end_matches('/')
    }

    /// `claims` are those of a token that this issuer has signed.
    pub fn admits(&self, claims: &Value) -> bool {
        let matches = |claim: &Claim| {
            let value = claim.path.iter().fold(claims, |object, name| &object[name]);
            has_text(value, &|text| match claim.pattern.strip_suffix('*') {
                Some(start) => text.starts_with(start),
                None => text == claim.pattern,
            })
        };
        has_text(&claims["aud"], &|audience| audience == self.audience)
            && self.claims.iter().all(matches)
    }
}

impl Claim {
    fn fixed_part(&self) -> &str {
        self.pattern.strip_suffix('*').unwrap_or(&self.pattern)
    }

    fn narrows(&self) -> bool {
        !self.fixed_part().is_empty() && !COMMON_CLAIMS.contains(&&*self.path[0])
    }

    fn pins_account(&self) -> bool {
        !self.pattern.ends_with('*') || self.fixed_part().contains('/')
    }
}

/// A number or a boolean counts as its text, and a list as any of its items.
fn has_text(value: &Value, is_wanted: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => is_wanted(text),
        Value::Number(_) | Value::Bool(_) => is_wanted(&value.to_string()),
        Value::Array(items) => items.iter().any(|item| has_text(item, is_wanted)),
        Value::Null | Value::Object(_) => false,
    }
}
