//! Splits `--postgres-url` into named parameters, by libpq's rules.
//!
//! The driver's own parser differs: it adds `?host=` and `?port=` to the URL's hosts, where libpq replaces them.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;

/// It repeats no part of the URL, since any part of a malformed one may be a password.
pub const FORM: &str = "--postgres-url must look like postgres://user:password@host:5432,other:5432/database, \
                        with any @, / or % in the password percent-encoded";

pub fn parse(url: &str) -> anyhow::Result<BTreeMap<String, String>> {
    let url = url.trim();
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
    let rest = rest.context(FORM)?;
    let login = rest.split_once('@').filter(|(login, _)| !login.contains('/'));
    let (login, rest) = login.unwrap_or(("", rest));
    let (user, password) = split(login, ':');
    let (rest, query) = split(rest, '?');
    // After a bare @, the rest of a password would be taken for a host, and be logged.
    ensure!(!rest.contains('@') && !user.contains('?'), FORM);
    let (addresses, database) = split(rest, '/');
    let (hosts, ports): (Vec<_>, Vec<_>) =
        addresses.split(',').map(host_and_port).collect::<Option<_>>().context(FORM)?;

    let mut parameters = BTreeMap::new();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts = [user, password, &hosts, &ports, database];
    for (name, value) in ["user", "password", "host", "port", "dbname"].into_iter().zip(parts) {
        if !value.is_empty() {
            parameters.insert(name.to_owned(), decode(value)?);
        }
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = match pair.split_once('=').context(FORM)? {
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            other => other,
        };
        parameters.insert(decode(name)?, decode(value)?);
    }
    Ok(parameters)
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

/// An IPv6 address stands in brackets.
fn host_and_port(address: &str) -> Option<(&str, &str)> {
    let Some(bracketed) = address.trim().strip_prefix('[') else {
        return Some(split(address.trim(), ':'));
    };
    match bracketed.split_once(']')? {
        (host, "") => Some((host, "")),
        (host, rest) => Some((host, rest.strip_prefix(':')?)),
    }
}

fn decode(text: &str) -> anyhow::Result<String> {
    Ok(percent_decode_str(text).decode_utf8().ok().context(FORM)?.into_owned())
}
