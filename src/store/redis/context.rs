//! What the nodes of one store share.

use std::sync::Arc;

use tokio::sync::Notify;

use super::settings::Settings;
use crate::store::Identity;

pub struct Context {
    pub identity: Arc<Identity>,
    pub settings: Settings,
    pub is_cluster: bool,
    /// Notified when a node fails or a slot moves, so that the Cluster's map is read again at once.
    pub map_outdated: Notify,
}
