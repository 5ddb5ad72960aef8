//! Instants in answers.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::store::StoreTime;
use crate::written;

/// A moment in Unix milliseconds, which is written as RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// The time until then on this machine's clock, or `None` once it has come.
    pub fn time_left(self) -> Option<Duration> {
        self.system_time().duration_since(SystemTime::now()).ok()
    }

    fn system_time(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.0)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(self.system_time()).fmt(formatter)
    }
}

/// In an answer it is a time of the store's, which callers get as the wall clock shows it.
impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Self(StoreTime::wall_ms(self.0)))
    }
}

/// A script gives Unix milliseconds, and an answer gives text.
impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Given {
            UnixMs(u64),
            Text(String),
        }
        let ms = match Given::deserialize(deserializer)? {
            Given::UnixMs(ms) => Some(ms),
            Given::Text(text) => written::instant_ms(&text),
        };
        ms.map(Self).ok_or_else(|| D::Error::custom("not an instant"))
    }
}
