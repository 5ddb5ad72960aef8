//! The answers of the HTTP API, which the routes write and the command reads.
//!
//! Many are also read from the replies of the scripts. Their fields that are not serialized are for
//! the service alone.

mod event;
mod hold;
mod lock;
mod problem;
mod stock;
mod timestamp;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::{event::*, hold::*, lock::*, problem::*, stock::*, timestamp::*};

/// Declares the pages of lists. A generic type would not have these names in the OpenAPI document.
macro_rules! pages {
    ($($page:ident of $item:ident,)*) => {$(
        #[derive(Serialize, ToSchema)]
        pub struct $page {
            pub items: Vec<$item>,
            /// Null on the last page.
            #[schema(required)]
            pub next_cursor: Option<String>,
        }
    )*};
}

pages! {
    LockPage of LockView,
    WaiterPage of Waiter,
    PoolPage of Pool,
    FreezePage of Freeze,
    ReservationPage of Reservation,
    LatchList of LatchView,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LatchView {
    pub name: String,
    pub remaining: u64,
    pub open: bool,
    /// Until it disappears.
    pub ttl_ms: u64,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct HaltView {
    /// Whether grants and sales are refused. If not, the other fields are null.
    pub halted: bool,
    /// What was lost and what to do, for people.
    pub detail: Option<String>,
    /// No change up to this time is lost. It is null if any may be.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub lost_from: Option<Timestamp>,
    /// The time of the last change that is known to be lost.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub lost_until: Option<Timestamp>,
    /// When the last lease that may have been lost would have ended. It is null if none was lost.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub leases_end_at: Option<Timestamp>,
    /// When the halt ends by itself. It is null if only an admin can end it.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ends_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Identity {
    /// The name of the API key, or null where the service has no keys.
    #[schema(example = "ci")]
    pub name: Option<String>,
    /// The `sub` of the ID token, or null for a stored key.
    pub subject: Option<String>,
    /// Whether it may send `override_freeze`.
    pub may_override: bool,
    /// `read`, `write` or `admin`.
    #[schema(example = "write")]
    pub role: String,
    /// The key may touch the names and SKUs that start with one of these. Null means all.
    #[schema(example = json!(["ci:"]))]
    pub prefixes: Option<Vec<String>>,
    /// When the key stops working. Null means never.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<String>,
    /// The longest lease that it may ask for.
    pub max_ttl_ms: Option<u64>,
    /// The highest priority that it may ask for.
    pub max_priority: Option<i64>,
    /// The events of the locks that it acquires are kept at least so long.
    pub history_ms: Option<u64>,
    /// The most waits and streams that it may have open on this instance.
    pub max_waits: u64,
}
