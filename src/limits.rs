//! The bounds that callers can meet, each with its reason.

use std::time::Duration;

const SECOND_MS: u64 = 1000;
const MINUTE_MS: u64 = 60 * SECOND_MS;
const DAY_MS: u64 = 24 * 60 * MINUTE_MS;

/// The request line and all headers together.
pub const HEAD_BYTES: usize = 16 << 10;
/// Every connection may buffer this much of them. Past it, hyper refuses by itself, with no body.
pub const HEAD_BUFFER_BYTES: usize = 20 << 10;
/// The time in which a new connection must send its first head. Later requests have `--idle-timeout`.
pub const HEAD_TIME: Duration = Duration::from_secs(20);
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// A peer that takes none of its answer for this long is dropped.
pub const STALLED_WRITE_TIME: Duration = Duration::from_secs(10);

/// A request body. The largest bulk write fits several times.
pub const BODY_BYTES: usize = 1 << 20;
/// All bodies that one instance is reading at once, so that many large ones cannot exhaust memory.
pub const BODY_BYTES_IN_FLIGHT: usize = 32 << 20;
/// A body this small is outside that budget, so that a flood cannot keep a release out.
pub const SMALL_BODY_BYTES: usize = 2048;
/// The time to send a body.
pub const BODY_TIME: Duration = Duration::from_secs(10);
/// Fields in one form or query: room for the longest list of names, repeated.
pub const FORM_FIELDS: usize = 1024;

/// Names, owners, buyers and parties are stored with every hold and event.
pub const TEXT_BYTES: usize = 256;
/// Tokens and idempotency keys.
pub const SECRET_CHARS: usize = 255;

/// A shorter lease could end before its answer arrives.
pub const MIN_TTL_MS: u64 = 100;
pub const MAX_TTL_MS: u64 = 30 * DAY_MS;
/// One wait or keepalive stream.
pub const MAX_WAIT_MS: u64 = DAY_MS;
pub const DEFAULT_TIMEOUT_MS: u64 = 30 * SECOND_MS;
/// Others wait behind a kept place, so it is short.
pub const MAX_KEEP_PLACE_MS: u64 = MINUTE_MS;
/// Lock tokens are reused by later jobs, so their replay records must not linger.
pub const LOCK_REPLAY_WINDOW: Duration = Duration::from_secs(5 * 60);

/// Every acquire checks each freeze, and every acquire from a pool reads all its members.
pub const MAX_FREEZES: usize = 100;
pub const POOL_MEMBERS: usize = 1000;
/// How long a name's events can be kept: the most is a year, with a margin for an audit.
pub const MIN_HISTORY_MS: u64 = 60 * MINUTE_MS;
pub const MAX_HISTORY_MS: u64 = 400 * DAY_MS;
pub const MAX_SLOTS: u64 = 10_000;
pub const MAX_LATCH_COUNT: u64 = 10_000;
pub const MULTI_LOCK_NAMES: usize = 64;

/// Lua counts in doubles, which are exact to 2^53; the sum of two quantities stays below that.
pub const MAX_QUANTITY: u64 = 1_000_000_000_000_000;
pub const MAX_VERSION: u64 = (1 << 53) - 1;
/// These two keep one script within a few milliseconds.
pub const BULK_ITEMS: usize = 1000;
pub const BASKET_LINES: usize = 100;

pub const DEFAULT_PAGE: u64 = 100;
pub const MAX_PAGE: u64 = 1000;

/// One store call, from queueing to its reply. A script that starts later refuses to run.
pub const STORE_CALL_TIME: Duration = Duration::from_secs(3);
/// What a request may take beyond its own `wait` or `timeout`; callers are promised 5 s.
pub const REQUEST_OVERTIME: Duration = Duration::from_millis(4500);
