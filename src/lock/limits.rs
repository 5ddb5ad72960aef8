//! The bounds of the deploy gate.

/// Every acquire checks each freeze.
pub const MAX_FREEZES: usize = 100;
/// Every acquire from a pool reads all its members.
pub const POOL_MEMBERS: usize = 1000;
/// How long a name's events can be kept: the most is a year, with a margin for an audit.
pub const MIN_HISTORY_MS: u64 = 60 * 60 * 1000;
pub const MAX_HISTORY_MS: u64 = 400 * 24 * MIN_HISTORY_MS;
