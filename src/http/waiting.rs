//! Lets a request tell its connection that it has begun to wait, so that the connection can be parked.

use std::cell::Cell;

thread_local! {
    static HAS_BEGUN: Cell<bool> = const { Cell::new(false) };
}

/// Call this only once the request's body has been read to its end.
pub fn announce_wait() {
    HAS_BEGUN.set(true);
}

/// Polls a request, and also says whether it began a wait in that poll.
pub fn notice_wait<T>(poll: impl FnOnce() -> T) -> (T, bool) {
    HAS_BEGUN.set(false);
    (poll(), HAS_BEGUN.get())
}
