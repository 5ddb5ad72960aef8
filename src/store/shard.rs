//! Which keys stay together. This layout is stored data: it must never change.

use std::sync::LazyLock;

/// Enough to spread over a Cluster's primaries; few enough that the calls of a batch share index pages.
pub const SHARDS: usize = 16;
const CLUSTER_SLOTS: u16 = 16_384;

/// Keys under one hash tag, and so in one Cluster slot. One call touches one shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shard(u8);

/// Shard `i` takes the lowest number whose slot lies in the `i`th 16th of the slots, so any even
/// split of the slots gives every primary its share.
/// The global shard comes last, with the tag that format 1 gave it.
static TAGS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let width = CLUSTER_SLOTS / SHARDS as u16;
    let tag = |shard| (0u32..).map(|n| n.to_string()).find(|tag| slot(tag) / width == shard);
    (0..SHARDS as u16).filter_map(tag).chain(["stock".to_owned()]).collect()
});

fn checksum(text: &str) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(text.as_bytes())
}

fn slot(tag: &str) -> u16 {
    checksum(tag) % CLUSTER_SLOTS
}

impl Shard {
    /// The shard for data that one script must be able to change together, whatever its names.
    pub const GLOBAL: Self = Self(SHARDS as u8);

    /// It decides on freezes, and has the events that are about no one lock.
    pub const FIRST: Self = Self(0);

    /// The whole name is hashed: braces in it choose nothing.
    pub fn of(name: &str) -> Self {
        Self((checksum(name) % SHARDS as u16) as u8)
    }

    /// The shards that names are spread over.
    pub fn hashed() -> impl Iterator<Item = Self> {
        (0..SHARDS as u8).map(Self)
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::hashed().chain([Self::GLOBAL])
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn tag(self) -> &'static str {
        &TAGS[self.index()]
    }

    pub(super) fn slot(self) -> u16 {
        slot(self.tag())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_spread_evenly_over_the_slots() {
        assert_eq!(slot("123456789"), 0x31C3, "the check value of the Cluster specification");
        for shard in Shard::hashed() {
            assert_eq!(usize::from(shard.slot()) / 1024, shard.index());
        }
    }
}
