//! A time in a filter, which is written as an age or as an instant.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::scalar;
use crate::store::StoreTime;
use crate::written;

const MAX_AGE: Duration = Duration::from_hours(24 * 3650);

/// A field that was given has one of the two.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub age_ms: Option<u64>,
    /// In Unix microseconds on the store's clock.
    pub store_us: Option<u64>,
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let accepted =
            || format!("a duration with a unit, such as 7d, or {}", written::INSTANT_RULE);
        scalar(deserializer, accepted, |text| {
            let age = written::duration(text, Duration::ZERO..=MAX_AGE).ok();
            let age_ms = age.map(|age| age.as_millis() as u64);
            let store_us = written::instant_ms(text).map(|ms| StoreTime::store_us(ms * 1000));
            (age_ms.is_some() || store_us.is_some()).then_some(Self { age_ms, store_us })
        })
    }
}
