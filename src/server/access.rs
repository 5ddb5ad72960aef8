//! Who is calling, and which role a route needs. `http/input.rs` checks the names that they use.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::ensure;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method};

use super::keys::{Key, Keys};
use super::options::Options;
use crate::http::{Caller, Problem, Role, problem};

/// The least role that a route needs, or `None` where it is open to all.
///
/// A route that is not named here needs a key, so a new route is never open by accident.
pub fn role_needed(method: &Method, route: &str) -> Option<Role> {
    match route {
        "/" | "/assets/{file}" | "/assets/{*file}" | "/docs" | "/docs/" | "/docs/{file}"
        | "/openapi.json" | "/healthz" | "/readyz" => None,
        "/locks/{name}/evict" | "/resume" => Some(Role::Admin),
        _ if method.is_safe() => Some(Role::Read),
        "/locks/{name}/sequence" | "/freezes/{prefix}" => Some(Role::Admin),
        _ => Some(Role::Write),
    }
}

pub struct Access {
    keys: Option<Keys>,
    anonymous: Arc<Caller>,
    /// Set when there is no key. A hostile page can point its own domain at 127.0.0.1, and then
    /// only the `Host` header tells its requests from a local caller's.
    local_hosts_only: bool,
    cors_origins: Vec<HeaderValue>,
}

impl Access {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let keys = Keys::load(options.api_key.as_deref(), options.keys_file.clone())?;
        let local_hosts_only = keys.is_none() && !options.allow_anonymous;
        ensure!(
            options.is_loopback() || !local_hosts_only,
            "anyone who can reach {} would be admin: set --api-key or --keys-file, or accept that with --allow-anonymous",
            options.listen
        );
        let anonymous = Arc::new(Caller::anonymous());
        Ok(Self { keys, anonymous, local_hosts_only, cors_origins: options.cors_origin.clone() })
    }

    /// Logs the settings that may not do what the operator thinks.
    pub fn report(&self, options: &Options) {
        match self.keys {
            Some(_) if options.allow_anonymous => {
                tracing::warn!("--allow-anonymous has no effect, since a key is set")
            }
            None if !options.is_loopback() => {
                tracing::warn!("no key is set: anyone who can reach this port is admin")
            }
            _ => {}
        }
    }

    pub fn keys(&self) -> Option<&Keys> {
        self.keys.as_ref()
    }

    pub fn is_from_cors_origin(&self, headers: &HeaderMap) -> bool {
        !self.cors_origins.is_empty()
            && headers.get(ORIGIN).is_some_and(|origin| self.cors_origins.contains(origin))
    }

    /// Keeps other sites' pages from driving the service through a visitor's browser.
    pub fn check_origin_and_host(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let host = headers.get(HOST).map(|host| host.to_str().unwrap_or_default());
        if self.local_hosts_only && host.is_some_and(|host| !is_local(host)) {
            return Err(problem!(
                Forbidden,
                "Without an API key this service answers only to localhost. To reach it by another Host, start it \
                 with --api-key, --keys-file or --allow-anonymous."
            ));
        }
        let Some(origin) = headers.get(ORIGIN) else { return Ok(()) };
        let is_own =
            origin.to_str().ok().zip(host).is_some_and(|(origin, host)| is_origin_of(origin, host));
        if is_own || self.cors_origins.contains(origin) {
            return Ok(());
        }
        Err(problem!(
            Forbidden,
            "Pages of this Origin may not call the service. Allow it with --cors-origin, or, behind a proxy, pass the \
             Host header on unchanged."
        ))
    }

    /// The caller, with their key unless the service has none.
    pub fn identify(
        &self,
        headers: &HeaderMap,
    ) -> Result<(Arc<Caller>, Option<Arc<Key>>), Problem> {
        let Some(keys) = &self.keys else { return Ok((self.anonymous.clone(), None)) };
        let secret = bearer(headers).ok_or_else(|| {
            problem!(Unauthenticated, "Send an API key, as the header `Authorization: Bearer <key>`. In Swagger UI, press Authorize.")
        })?;
        keys.identify(secret).map(|(caller, key)| (caller, Some(key)))
    }

    /// See [`Keys::fetch_for`].
    pub fn fetch_for(&self, headers: &HeaderMap) -> Option<impl Future<Output = ()> + use<>> {
        self.keys.as_ref()?.fetch_for(bearer(headers)?)
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim_start())
}

fn is_local(host: &str) -> bool {
    let name = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host.split(':').next(),
    };
    let name = name.unwrap_or_default().trim_end_matches('.');
    match name.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        // No registry can hand out a name under `.localhost`.
        Err(_) => name.rsplit('.').next().is_some_and(|top| top.eq_ignore_ascii_case("localhost")),
    }
}

/// The scheme is not compared: a proxy may have ended TLS.
fn is_origin_of(origin: &str, host: &str) -> bool {
    let (origin, default_port) = match origin.split_once("://") {
        Some(("http", rest)) => (rest, 80),
        Some(("https", rest)) => (rest, 443),
        _ => return false,
    };
    let (Ok(origin), Ok(host)) = (origin.parse::<Authority>(), host.parse::<Authority>()) else {
        return false;
    };
    origin.host().eq_ignore_ascii_case(host.host())
        && origin.port_u16().unwrap_or(default_port) == host.port_u16().unwrap_or(default_port)
}
