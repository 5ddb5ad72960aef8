//! What happened to locks: pages of past events, and a live feed.
//!
//! `lua/lock/lib/events.lua` records them. Each has a stamp, which rises within its shard and follows
//! the store's clock, so stamps also order the events of different shards.

mod event;
mod feed;
mod halts;
mod page;

pub use event::Filter;
pub use feed::{Feed, Subscription};
pub use page::{EventPage, Window};
