//! Fields that hold several values.

use std::ops::Deref;

use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::members::Members;
use super::{Name, Problem, invalid_field};
use crate::written::NAME_RULE;

/// The elements of a JSON list, if it has `min` to `max` of them.
fn elements(list: &RawValue, min: usize, max: usize) -> Option<Vec<&RawValue>> {
    // Counting takes no memory, where slices for half a million elements would take 8 MiB.
    let length = serde_json::from_str::<Vec<IgnoredAny>>(list.get()).ok()?.len();
    (min..=max).contains(&length).then(|| serde_json::from_str(list.get()).ok())?
}

/// Names in the order given: a JSON list, one name, or a field that a form or query repeats.
#[derive(Clone, Debug, Default)]
pub struct NameList<const MAX: usize, const MIN: usize = 1>(pub Vec<Name>);

impl<const MAX: usize, const MIN: usize> Deref for NameList<MAX, MIN> {
    type Target = [Name];

    fn deref(&self) -> &[Name] {
        &self.0
    }
}

impl<'de, const MAX: usize, const MIN: usize> Deserialize<'de> for NameList<MAX, MIN> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?;
        let is_list = json.get().starts_with('[');
        let names = if is_list { elements(json, MIN, MAX) } else { Some(vec![json]) };
        let read = |name: &RawValue| serde_json::from_str(name.get()).ok();
        names.and_then(|names| names.into_iter().map(read).collect()).map(Self).ok_or_else(|| {
            D::Error::custom(format!("must be {MIN} to {MAX} names, each {NAME_RULE}"))
        })
    }
}

/// The `items` of a request. A fault in one is kept with its index, and [`checked`](Self::checked)
/// reports it.
pub struct Lines<T, const MAX: usize, const MIN: usize = 1>(Result<Vec<T>, Problem>);

impl<T, const MAX: usize, const MIN: usize> Lines<T, MAX, MIN> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }

    pub fn checked(&self) -> Result<&[T], Problem> {
        self.0.as_deref().map_err(Problem::clone)
    }
}

impl<'de, T: DeserializeOwned, const MAX: usize, const MIN: usize> Deserialize<'de>
    for Lines<T, MAX, MIN>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let lines =
            elements(<&RawValue>::deserialize(deserializer)?, MIN, MAX).ok_or_else(|| {
                D::Error::custom(format!(
                    "must be a list of {MIN} to {MAX} objects, in a JSON body"
                ))
            })?;
        let read = |(index, line): (usize, &RawValue)| {
            if line.get().starts_with('{') {
                Members::of(line.get())?.read(format_args!("items[{index}]."))
            } else {
                Err(invalid_field(&format!("items[{index}]"), "must be an object"))
            }
        };
        Ok(Self(lines.into_iter().enumerate().map(read).collect()))
    }
}
