//! Reads the keys file. Anything that could grant more than its writer meant is an error.
//!
//! No error repeats a value from the file, because someone may have pasted a key there. Serde's
//! errors do repeat values, so the file is read as a plain table.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;
use toml::de::{DeTable, DeValue};

use super::trust::{Claim, Trust};
use crate::http::{Caller, LockPolicy, Role, Timestamp};
use crate::limits::{MAX_HISTORY_MS, MAX_TTL_MS, MIN_HISTORY_MS, MIN_TTL_MS};
use crate::written;

const MAX_NAME_BYTES: usize = 64;
const FIELDS: [&str; 13] = [
    "name",
    "sha256",
    "role",
    "prefixes",
    "expires",
    "max_ttl",
    "max_priority",
    "history",
    "max_waits",
    "may_override",
    "issuer",
    "audience",
    "claims",
];

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub proof: Proof,
    pub caller: Arc<Caller>,
}

/// What a caller must send.
#[derive(Clone, PartialEq)]
pub enum Proof {
    /// The secret with this SHA-256.
    Secret([u8; 32]),
    IdToken(Trust),
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let text = std::fs::read_to_string(path).map_err(anyhow::Error::from);
    text.and_then(|text| parse(&text)).with_context(|| format!("--keys-file {}", path.display()))
}

fn parse(text: &str) -> anyhow::Result<Vec<Entry>> {
    let line = |span: Range<usize>| {
        format!("line {}", 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count())
    };
    let refuse_unknown = |table: &DeTable, known: &[&str]| match table
        .keys()
        .find(|field| !known.contains(&field.get_ref().as_ref()))
    {
        Some(field) => bail!("{}: unknown field; use {}", line(field.span()), known.join(", ")),
        None => Ok(()),
    };
    let file = DeTable::parse(text)
        .map_err(|error| {
            anyhow!("{}: {}", line(error.span().unwrap_or_default()), error.message())
        })?
        .into_inner();
    refuse_unknown(&file, &["keys"])?;
    // An editor or a deploy may leave the file empty for a moment; that must not revoke every key.
    let keys = file
        .get("keys")
        .context("it has no [[keys]] entry: add one, or write `keys = []` to admit nobody")?;
    let no_table = |span| anyhow!("{}: start each entry with the line [[keys]]", line(span));

    let mut entries: Vec<Entry> = Vec::new();
    for key in keys.get_ref().as_array().ok_or_else(|| no_table(keys.span()))?.iter() {
        let table = key.get_ref().as_table().ok_or_else(|| no_table(key.span()))?;
        refuse_unknown(table, &FIELDS)?;
        let entry = read_entry(table).with_context(|| line(key.span()))?;
        if let Some(twin) = entries.iter().find(|other| other.proof == entry.proof) {
            let (name, twin) = (entry.caller.actor(), twin.caller.actor());
            bail!("{}: {name:?} has the same sha256 or claims as {twin:?}", line(key.span()));
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// Checks the fields of one entry, given without their `[[keys]]` line.
pub fn check_entry(fields: &str) -> anyhow::Result<Entry> {
    read_entry(DeTable::parse(fields)?.get_ref())
}

fn read_entry(table: &DeTable) -> anyhow::Result<Entry> {
    let value = |field: &str| table.get(field).map(|value| value.get_ref());
    let text = |field| value(field).and_then(DeValue::as_str).unwrap_or_default().trim();
    let name = text("name");
    ensure!(
        (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control),
        "a key needs a name: text of 1 to {MAX_NAME_BYTES} bytes without control characters"
    );
    let proof = read_proof(table, name)?;
    let Ok(role) = Role::from_str(text("role"), true) else {
        bail!("the role of {name:?} must be read, write or admin");
    };
    let optional = Optional { table, name };
    let rule = "a list such as [\"ci:\"] that is not empty and has no empty prefix: leave it out to \
                allow every name";
    let prefixes = optional.read("prefixes", rule, prefixes)?;
    let rule = "a date such as 2027-03-01, or an instant such as 2027-03-01T18:00:00Z";
    let expires_at = optional.read("expires", rule, expiry)?;
    let may_override =
        optional.read("may_override", "true or false", |it| it.as_bool())? == Some(true);
    ensure!(
        !may_override || role > Role::Read,
        "{name:?} has may_override, so it needs the role write"
    );
    let policy = LockPolicy {
        may_override,
        max_ttl_ms: optional.read(
            "max_ttl",
            "from \"100ms\" to \"30d\", with a unit",
            |value| duration_ms(value).filter(|ms| (MIN_TTL_MS..=MAX_TTL_MS).contains(ms)),
        )?,
        max_priority: optional.read(
            "max_priority",
            "a whole number from -100 to 100",
            |value| {
                written::signed_number(&scalar(value)?, false)
                    .filter(|priority| priority.abs() <= 100)
            },
        )?,
        history_ms: optional.read("history", "0, or from \"1h\" to \"400d\"", |value| {
            duration_ms(value)
                .filter(|&ms| ms == 0 || (MIN_HISTORY_MS..=MAX_HISTORY_MS).contains(&ms))
        })?,
    };
    let max_waits = optional.read("max_waits", "a whole number, 0 or more", |value| {
        written::signed_number(&scalar(value)?, false)?.try_into().ok()
    })?;
    let name = Some(name.to_owned());
    let caller = Caller { name, subject: None, role, prefixes, policy, expires_at, max_waits };
    Ok(Entry { proof, caller: Arc::new(caller) })
}

fn read_proof(table: &DeTable, name: &str) -> anyhow::Result<Proof> {
    let value = |field: &str| table.get(field).map(|value| value.get_ref());
    let text = |field| value(field).and_then(DeValue::as_str).unwrap_or_default().trim();
    if ["issuer", "audience", "claims"].into_iter().any(|field| value(field).is_some()) {
        ensure!(
            value("sha256").is_none(),
            "{name:?} has a sha256 and trusts an issuer: make two entries"
        );
        let mut claims = Vec::new();
        if let Some(table) = value("claims") {
            read_claims(table, &[], &mut claims)
                .with_context(|| format!("the claims of {name:?} must be a table of texts"))?;
        }
        let trust = Trust::new(text("issuer"), text("audience"), claims);
        return trust.map(Proof::IdToken).with_context(|| format!("the key {name:?}"));
    }
    let mut sha256 = [0; 32];
    ensure!(
        const_hex::decode_to_slice(text("sha256"), &mut sha256).is_ok(),
        "the sha256 of {name:?} must be the key's digest in 64 hex digits, as `lockstock keys new` prints it"
    );
    ensure!(sha256 != super::digest(""), "the sha256 of {name:?} is that of an empty key");
    Ok(Proof::Secret(sha256))
}

/// A table inside the table is about a claim that is an object, as those of Kubernetes are.
fn read_claims(table: &DeValue, path: &[String], claims: &mut Vec<Claim>) -> Option<()> {
    for (name, value) in table.as_table()? {
        let (path, value) = ([path, &[name.get_ref().to_string()]].concat(), value.get_ref());
        match scalar(value).or_else(|| value.as_bool().map(|it| it.to_string())) {
            Some(pattern) => claims.push(Claim { path, pattern }),
            None => read_claims(value, &path, claims)?,
        }
    }
    Some(())
}

/// The fields that the entry of the key `name` may leave out.
struct Optional<'a> {
    table: &'a DeTable<'a>,
    name: &'a str,
}

impl Optional<'_> {
    fn read<T>(
        &self,
        field: &str,
        rule: &str,
        parse: impl FnOnce(&DeValue) -> Option<T>,
    ) -> anyhow::Result<Option<T>> {
        let Some(value) = self.table.get(field) else { return Ok(None) };
        let fault = || format!("the {field} of {:?} must be {rule}", self.name);
        parse(value.get_ref()).with_context(fault).map(Some)
    }
}

/// The text of a value, which may be written with or without quotes.
fn scalar(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.trim().to_owned()),
        DeValue::Integer(number) => Some(number.to_string()),
        DeValue::Datetime(instant) => Some(instant.to_string()),
        _ => None,
    }
}

fn duration_ms(value: &DeValue) -> Option<u64> {
    let duration = written::duration(&scalar(value)?, Duration::ZERO..=Duration::MAX).ok()?;
    Some(duration.as_millis() as u64)
}

/// A date alone is its first instant in UTC, so that a key never lasts longer than was meant.
fn expiry(value: &DeValue) -> Option<Timestamp> {
    let text = scalar(value)?;
    let start_of_day = || written::instant_ms(&format!("{text}T00:00:00Z"));
    written::instant_ms(&text).or_else(start_of_day).map(Timestamp)
}

fn prefixes(list: &DeValue) -> Option<Vec<String>> {
    let list = list.as_array().filter(|list| !list.is_empty())?;
    list.iter()
        .map(|it| it.get_ref().as_str().filter(|it| !it.is_empty()).map(Into::into))
        .collect()
}
