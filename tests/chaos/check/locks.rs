//! The rules for the holds of one lock.

use std::cmp::max_by_key;

use super::{Rule, Timeline, Violation};
use crate::history::Hold;

pub fn check(mut holds: Vec<&Hold>, found: &mut Vec<Violation>) {
    let mut report = |rule, earlier: &Hold, later: &Hold| {
        let evidence = format!("{earlier:?}, then {later:?}");
        found.push(Violation { rule, at: later.acquire.answered, evidence });
    };

    let grants = holds.iter().map(|&hold| (hold.acquire.answered, hold));
    let highest = Timeline::new(grants, |a, b| max_by_key(a, b, |hold| hold.fence));
    for hold in &holds {
        if let Some(earlier) = highest.before(hold.acquire.sent).filter(|it| it.fence >= hold.fence)
        {
            report(Rule::FencesRise, earlier, hold);
        }
    }

    // A grant that arrives after its lease has ended entitles to nothing, and may arrive out of order.
    holds.retain(|hold| hold.acquire.answered < hold.until);
    holds.sort_by_key(|hold| hold.acquire.answered);
    let (mut all, mut exclusive) = (Earlier::default(), Earlier::default());
    for hold in holds {
        let rivals = if hold.exclusive { &all } else { &exclusive };
        if let Some(rival) = rivals.longest.filter(|it| hold.acquire.answered < it.until) {
            report(Rule::Exclusion, rival, hold);
        } else if let Some(rival) = rivals.highest.filter(|it| it.fence >= hold.fence)
            // The other case has been reported above.
            && rival.acquire.answered >= hold.acquire.sent
        {
            report(Rule::FencesRise, rival, hold);
        }
        all.add(hold);
        if hold.exclusive {
            exclusive.add(hold);
        }
    }
}

/// Of the holds so far, the one that lasts longest and the one with the greatest fence.
#[derive(Default)]
struct Earlier<'a> {
    longest: Option<&'a Hold>,
    highest: Option<&'a Hold>,
}

impl<'a> Earlier<'a> {
    fn add(&mut self, hold: &'a Hold) {
        self.longest = self.longest.filter(|it| it.until >= hold.until).or(Some(hold));
        self.highest = self.highest.filter(|it| it.fence >= hold.fence).or(Some(hold));
    }
}
