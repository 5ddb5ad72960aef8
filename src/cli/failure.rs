//! How a command ends, when not with status 0.

/// The answer is no (sold out, unknown SKU, stale version), or local input or output failed.
pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
// The next three are EX_UNAVAILABLE, EX_IOERR and EX_TEMPFAIL of sysexits.h.
pub const UNAVAILABLE: u8 = 69;
pub const LOST: u8 = 74;
pub const BUSY: u8 = 75;
/// A request with a higher sequence waits, or was granted.
pub const OUTDATED: u8 = 76;

#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    /// One line for stderr; empty where the status says it all.
    pub message: String,
}

impl Failure {
    pub fn new(status: u8, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn silent(status: u8) -> Self {
        Self::new(status, "")
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(FAILED, error.to_string())
    }
}
