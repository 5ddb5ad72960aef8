//! What a round found.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::check::{Rule, Violation};
use crate::faults::Fault;
use crate::history::{Halt, Tally};

pub struct Report {
    pub tally: Tally,
    /// By the fault, and by whether it halted the store.
    pub recoveries: BTreeMap<(Fault, bool), Vec<Duration>>,
    pub halts: Vec<Halt>,
    /// How many of the faults had a second one at the same time.
    pub overlaps: usize,
    pub violations: Vec<Violation>,
}

impl Report {
    pub fn broke(&self, rule: Rule) -> bool {
        self.violations.iter().any(|violation| violation.rule == rule)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { succeeded, refused, unavailable, unknown, too_slow } = self.tally;
        let faults: usize = self.recoveries.values().map(Vec::len).sum();
        writeln!(
            f,
            "{faults} faults, {} of them with a second, {} halts, {} of them resumed, {} violations",
            self.overlaps,
            self.halts.len(),
            self.halts.iter().filter(|halt| halt.was_resumed).count(),
            self.violations.len()
        )?;
        writeln!(
            f,
            "  requests: {succeeded} succeeded, {refused} refused, {unavailable} unavailable, {unknown} unknown, \
             {too_slow} too slow for their lease"
        )?;
        for ((fault, has_halted), times) in &self.recoveries {
            let mut times: Vec<_> = times.iter().map(Duration::as_secs_f64).collect();
            times.sort_by(f64::total_cmp);
            let (count, fault) =
                (times.len(), format!("{fault:?}{}", if *has_halted { ", halted" } else { "" }));
            let (median, worst) = (times[count / 2], times[count - 1]);
            writeln!(
                f,
                "  {count:>3} {fault:<34} recovery: median {median:.2} s, worst {worst:.2} s"
            )?;
        }
        let mut by_rule = BTreeMap::<_, Vec<_>>::new();
        for violation in &self.violations {
            by_rule.entry(violation.rule).or_default().push(violation);
        }
        for (rule, violations) in by_rule {
            writeln!(f, "  {rule:?} broken {} times, first:", violations.len())?;
            for violation in violations.iter().take(3) {
                writeln!(f, "    at {:.2?}: {}", violation.at, violation.evidence)?;
            }
        }
        Ok(())
    }
}
