//! libpq's connection parameters, from the URL or else from the `PG*` variables.
//!
//! One that asks for something that the service does not do is refused by name, and never ignored.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};

use super::url;

enum Takes {
    Any,
    Only(&'static [&'static str]),
    Nothing,
}

use Takes::{Any, Nothing, Only};

const TLS_VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const SSL_MODES: &[&str] = &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/// Each parameter, its variable if it has one, and the values that the service can honour.
const KNOWN: &[(&str, Option<&str>, Takes)] = &[
    ("host", Some("PGHOST"), Any),
    ("hostaddr", Some("PGHOSTADDR"), Any),
    ("port", Some("PGPORT"), Any),
    ("dbname", Some("PGDATABASE"), Any),
    ("user", Some("PGUSER"), Any),
    ("password", Some("PGPASSWORD"), Any),
    ("passfile", Some("PGPASSFILE"), Any),
    ("options", Some("PGOPTIONS"), Any),
    ("application_name", Some("PGAPPNAME"), Any),
    ("fallback_application_name", None, Any),
    ("keepalives", None, Any),
    ("keepalives_idle", None, Any),
    ("keepalives_interval", None, Any),
    ("keepalives_count", None, Any),
    ("tcp_user_timeout", None, Any),
    ("channel_binding", Some("PGCHANNELBINDING"), Only(&["disable", "prefer", "require"])),
    ("sslmode", Some("PGSSLMODE"), Only(SSL_MODES)),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), Only(&["postgres", "direct"])),
    ("sslrootcert", Some("PGSSLROOTCERT"), Any),
    ("sslcert", Some("PGSSLCERT"), Any),
    ("sslkey", Some("PGSSLKEY"), Any),
    ("sslcertmode", Some("PGSSLCERTMODE"), Only(&["disable", "allow"])),
    ("sslsni", Some("PGSSLSNI"), Only(&["0", "1"])),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), Only(TLS_VERSIONS)),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION"), Only(&["TLSv1.2", "TLSv1.3"])),
    // These change nothing: the service asks all hosts at once for the primary, and has time limits of its own.
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), Only(&["any", "read-write", "primary"])),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS"), Only(&["disable", "random"])),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Any),
    // Nor do these: it speaks protocol 3.0 in UTF-8, without compression or GSSAPI.
    ("client_encoding", Some("PGCLIENTENCODING"), Any),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION"), Only(&["3.0"])),
    ("max_protocol_version", Some("PGMAXPROTOCOLVERSION"), Any),
    ("sslcompression", Some("PGSSLCOMPRESSION"), Any),
    ("gssencmode", Some("PGGSSENCMODE"), Only(&["disable", "prefer"])),
    ("gssdelegation", Some("PGGSSDELEGATION"), Any),
    ("gsslib", Some("PGGSSLIB"), Any),
    ("krbsrvname", Some("PGKRBSRVNAME"), Any),
    // To ignore one of these would skip a check, or reach another server than was meant.
    ("service", Some("PGSERVICE"), Nothing),
    ("require_auth", Some("PGREQUIREAUTH"), Nothing),
    ("requirepeer", Some("PGREQUIREPEER"), Nothing),
    ("sslcrl", Some("PGSSLCRL"), Nothing),
    ("sslcrldir", Some("PGSSLCRLDIR"), Nothing),
];

pub struct Parameters {
    values: BTreeMap<String, String>,
    home: Option<PathBuf>,
}

impl Parameters {
    /// `variable` looks up an environment variable.
    pub fn read(url: &str, variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let mut values = url::parse(url)?;
        for (name, value) in &values {
            // A bare @ in a password makes its rest look like a parameter.
            let is_known = KNOWN.iter().any(|(known, ..)| known == name);
            ensure!(is_known || !(name.contains('@') || value.contains('@')), url::FORM);
            ensure!(is_known, "{name} in --postgres-url is not supported: remove it");
        }
        for (name, variable_name, takes) in KNOWN {
            if let Some(value) = values.get(*name) {
                takes.check(value, &format!("{name} in --postgres-url"))?;
            } else if let Some(source) = variable_name
                && let Some(value) = variable(source)
            {
                takes.check(&value, source)?;
                values.insert((*name).into(), value);
            }
        }
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            values.entry("sslmode".into()).or_insert("require".into());
        }
        let home = variable("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        Ok(Self { values, home: home.or_else(|| Some(system_user()?.dir)) })
    }

    /// An empty value stands for the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A parameter that has one value for each host.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> anyhow::Result<Option<T>> {
        let number = self.get(name).map(|text| text.parse().ok());
        number.map(|it| it.with_context(|| format!("{name} must be a whole number"))).transpose()
    }

    /// The file that a parameter names, or else libpq's default under the home folder, if that exists.
    pub fn file(&self, name: &str, default: &str) -> Option<PathBuf> {
        let default = || Some(self.home.as_ref()?.join(default)).filter(|file| file.is_file());
        self.get(name).map(PathBuf::from).or_else(default)
    }

    pub fn user(&self) -> anyhow::Result<String> {
        let name = self.get("user").map(str::to_owned).or_else(|| Some(system_user()?.name));
        name.context("--postgres-url needs a user")
    }
}

impl Takes {
    fn check(&self, value: &str, source: &str) -> anyhow::Result<()> {
        match self {
            _ if value.is_empty() => Ok(()),
            Nothing => bail!("{source} is not supported: remove it"),
            Only(values) if !values.contains(&value) => {
                bail!("{source} must be one of: {}", values.join(", "))
            }
            _ => Ok(()),
        }
    }
}

fn system_user() -> Option<nix::unistd::User> {
    nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()?
}
