//! Seeds for the random tests. `SEED=7 cargo test --lib` replays one; `SEEDS=10000` runs more.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Where virtual clocks start: in 2027, so that fences have as many digits as real ones.
pub const START_MS: u64 = 1_800_000_000_000;

pub trait Pick {
    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T;
}

impl Pick for StdRng {
    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random_range(0..N)]
    }
}

pub struct Seed {
    pub random: StdRng,
    pub _report: Report,
}

/// Names its seed if the test fails while it lives.
pub struct Report(u64);

impl Drop for Report {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("replay this failure with SEED={}", self.0);
        }
    }
}

pub fn seeds(by_default: u64) -> impl Iterator<Item = Seed> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let range =
        number("SEED").map_or(0..number("SEEDS").unwrap_or(by_default), |only| only..only + 1);
    range.map(|seed| Seed { random: StdRng::seed_from_u64(seed), _report: Report(seed) })
}
