//! What the flags say about every node of one store.

pub struct Settings {
    pub username: Option<String>,
    pub password: Option<String>,
    /// PEM certificates to trust in place of the system's.
    pub authority: Option<Vec<u8>>,
    pub allow_eviction: bool,
    pub min_replicas: u16,
}
