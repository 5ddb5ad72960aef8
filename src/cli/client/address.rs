//! The service's address.

use std::net::IpAddr;

use url::{Host, Url};

#[derive(Clone)]
pub struct Address {
    /// As it was written. Parsing adds a `/`, which would break a script's `$LOCKSTOCK_URL/locks`.
    pub given: String,
    pub url: Url,
}

impl Address {
    pub fn parse(given: &str) -> Result<Self, String> {
        let scheme = if given.contains("://") { "" } else { "http://" };
        match Url::parse(&format!("{scheme}{}", given.trim())) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                Ok(Self { given: given.into(), url })
            }
            _ => Err("give the service's address, such as http://127.0.0.1:5625".into()),
        }
    }

    /// Whether it means this machine. To a proxy, the same address would mean the proxy's machine.
    pub fn is_loopback(&self) -> bool {
        let is_local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
        match self.url.host() {
            Some(Host::Domain(name)) => {
                name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
            }
            Some(Host::Ipv4(ip)) => is_local(ip.into()),
            Some(Host::Ipv6(ip)) => is_local(ip.to_canonical()),
            None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_loopback() {
        let is_loopback = |text| Address::parse(text).unwrap().is_loopback();
        for local in
            ["LOCALHOST.", "a.localhost", "127.8.0.1", "0.0.0.0", "[::1]", "[::ffff:7f00:1]"]
        {
            assert!(is_loopback(local), "{local}");
        }
        for remote in ["localhost.example", "notlocalhost", "192.0.2.1", "[2001:db8::1]"] {
            assert!(!is_loopback(remote), "{remote}");
        }
    }
}
