//! What the flags say about every node of one store.

use redis::ClientTlsConfig;

pub struct Settings {
    pub username: Option<String>,
    pub password: Option<String>,
    /// PEM certificates to trust in place of the system's.
    pub authority: Option<Vec<u8>>,
    /// The certificate and key to show to a server that asks for one.
    pub client_certificate: Option<ClientTlsConfig>,
    pub skip_verification: bool,
    pub allow_eviction: bool,
    pub allow_volatile: bool,
    /// `None` waits for every replica that keeps up.
    pub min_replicas: Option<u16>,
}
