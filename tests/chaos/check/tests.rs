//! Small histories whose verdict is plain to see. Times are in milliseconds.

use super::Rule::{self, *};
use crate::history::*;

fn span(sent: u64, answered: u64) -> Span {
    Span { sent: Time::from_millis(sent), answered: Time::from_millis(answered) }
}

fn hold(exclusive: bool, fence: i64, [sent, granted, until]: [u64; 3]) -> Hold {
    Hold {
        exclusive,
        fence,
        acquire: span(sent, granted),
        until: Time::from_millis(until),
        ..Hold::default()
    }
}

/// An acknowledged change at a version equal to its time, or an unknown one if it saw no quantity.
fn change(delta: i64, at: u64, quantity: Option<i64>) -> Change {
    let seen = quantity.map(|quantity| StockView { quantity, reserved: 0, version: at as i64 });
    Change {
        delta,
        span: span(at, at + 1),
        acknowledged: seen.is_some(),
        seen,
        ..Change::default()
    }
}

fn broken(history: History) -> Vec<Rule> {
    super::check(&history).iter().map(|violation| violation.rule).collect()
}

fn broken_by_holds(holds: &[Hold]) -> Vec<Rule> {
    broken(History { holds: holds.to_vec(), ..History::default() })
}

/// After a SKU has been created with 10 units.
fn broken_by_changes(changes: &[Change]) -> Vec<Rule> {
    let changes = [&[change(10, 1, Some(10))], changes].concat();
    broken(History { changes, ..History::default() })
}

#[test]
fn only_shared_holds_may_overlap() {
    for (first, second) in [(true, true), (true, false), (false, true), (false, false)] {
        let holds = [hold(first, 1, [0, 1, 10]), hold(second, 2, [0, 9, 20])];
        assert_eq!(broken_by_holds(&holds) == [Exclusion], first || second);
    }
    assert_eq!(broken_by_holds(&[hold(true, 1, [0, 1, 10]), hold(true, 2, [0, 10, 20])]), []);
}

#[test]
fn a_short_reader_does_not_hide_a_long_one() {
    let holds = [hold(false, 1, [0, 1, 50]), hold(false, 2, [0, 2, 3]), hold(true, 3, [0, 9, 20])];
    assert_eq!(broken_by_holds(&holds), [Exclusion]);
}

#[test]
fn fences_follow_the_order_of_holds() {
    let first = hold(true, 5, [0, 1, 10]);
    assert_eq!(broken_by_holds(&[first.clone(), hold(true, 5, [11, 12, 20])]), [FencesRise]);
    assert_eq!(broken_by_holds(&[first.clone(), hold(true, 4, [0, 12, 20])]), [FencesRise]);
    // This grant came first, and its answer was delayed past its lease.
    assert_eq!(broken_by_holds(&[first, hold(true, 4, [0, 12, 1])]), []);
}

#[test]
fn a_lost_or_doubled_sale_is_found() {
    let after_a_sale =
        |left| broken_by_changes(&[change(-1, 10, Some(9)), change(0, 20, Some(left))]);
    assert_eq!(after_a_sale(9), []);
    assert_eq!(after_a_sale(10), [UnitsConserved]);
    assert_eq!(after_a_sale(8), [UnitsConserved]);
}

#[test]
fn an_unknown_sale_happened_once_or_not_at_all() {
    for left in 5..=11 {
        let verdict = broken_by_changes(&[change(-1, 10, None), change(0, 20, Some(left))]);
        assert_eq!(verdict.is_empty(), left == 9 || left == 10, "{left}");
    }
}

#[test]
fn overselling_is_found() {
    assert_eq!(broken_by_changes(&[change(-11, 10, Some(-1))]), [UnitsConserved]);
    assert_eq!(broken_by_changes(&[change(-11, 10, Some(0))]), [UnitsConserved]);
}

#[test]
fn a_version_may_not_return() {
    let mut sale = change(-1, 10, Some(9));
    sale.seen.as_mut().unwrap().version = 1;
    assert_eq!(broken_by_changes(&[sale]), [VersionsRise]);
}

#[test]
fn a_hold_may_go_only_when_its_lease_has_ended() {
    for (answered, expected) in [(9, &[NothingLost][..]), (10, &[])] {
        let (answered, promised_until) = (Time::from_millis(answered), Time::from_millis(10));
        let denials =
            vec![Denial { what: String::new(), turn_began: Time::ZERO, answered, promised_until }];
        assert_eq!(broken(History { denials, ..History::default() }), expected);
    }
}

#[test]
fn only_a_higher_priority_may_pass_a_waiter() {
    let waiter = Hold { queued_since: Some(Time::from_millis(5)), ..hold(true, 2, [0, 30, 40]) };
    for (sent, priority, expected) in
        [(6, 0, &[Order][..]), (6, -1, &[Order]), (6, 1, &[]), (4, 0, &[])]
    {
        let other = Hold { priority, ..hold(true, 1, [sent, 10, 20]) };
        assert_eq!(broken_by_holds(&[other, waiter.clone()]), expected);
    }
}

#[test]
fn an_older_sequence_may_not_follow_a_newer_one() {
    for (second, expected) in [(Some(6), &[NewestOnly][..]), (Some(7), &[]), (None, &[])] {
        let first = Hold { sequence: Some(7), ..hold(true, 1, [0, 1, 10]) };
        let second = Hold { sequence: second, ..hold(true, 2, [0, 11, 20]) };
        assert_eq!(broken_by_holds(&[first, second]), expected);
    }
}

#[test]
fn no_grant_lies_within_a_freeze() {
    for (acquire, expected) in
        [([11, 19, 30], &[Frozen][..]), ([9, 19, 30], &[]), ([11, 21, 30], &[])]
    {
        let (from, until) = (Time::from_millis(10), Time::from_millis(20));
        let (freezes, holds) =
            (vec![Freeze { prefix: "", from, until }], vec![hold(true, 1, acquire)]);
        assert_eq!(broken(History { freezes, holds, ..History::default() }), expected);
    }
}

#[test]
fn only_an_outage_excuses_a_slow_hand_over() {
    for (outage, expected) in [(span(0, 10), &[Liveness][..]), (span(9000, 9100), &[])] {
        let (hand_overs, outages) = (vec![span(8000, 12_000)], vec![outage]);
        assert_eq!(broken(History { hand_overs, outages, ..History::default() }), expected);
    }
}

#[test]
fn the_ledger_must_have_every_movement_once() {
    let movement = |id, kind: &str, quantity_change, quantity| Movement {
        id,
        kind: kind.into(),
        quantity_change,
        quantity,
        reservation: Some("order".into()),
        ..Movement::default()
    };
    let (set, sale) = (movement(1, "set", 5, 5), movement(2, "commit", -1, 4));
    let verdict = |movements: &[&Movement], quantity| {
        let movements = movements.iter().copied().cloned().collect();
        broken(History {
            movements,
            final_stock: vec![(String::new(), quantity)],
            ..History::default()
        })
    };
    assert_eq!(verdict(&[&set, &sale], 4), []);
    assert_eq!(verdict(&[&set], 4), [LedgerAddsUp]);
    assert_eq!(verdict(&[&set, &sale, &sale], 4), [LedgerAddsUp]);
    assert_eq!(verdict(&[&set, &movement(3, "commit", -1, 3)], 3), [LedgerAddsUp]);
    assert_eq!(verdict(&[&set, &sale, &movement(3, "refund", 2, 6)], 6), [NoOverRefund]);
}

/// The writes from 100 to 200 were lost, and the halt ended at 500.
fn halted(was_resumed: bool) -> History {
    let [lost_from, lost_until, ended] = [100, 200, 500].map(Time::from_millis);
    let halts = vec![Halt { lost_from, lost_until, ended, was_resumed }];
    History { halts, lossy_faults: vec![span(90, 600)], ..History::default() }
}

#[test]
fn only_a_fault_that_can_lose_writes_may_halt() {
    assert_eq!(broken(halted(true)), []);
    assert_eq!(broken(History { lossy_faults: vec![span(0, 90)], ..halted(true) }), [NoFalseHalt]);
}

#[test]
fn a_halt_excuses_no_double_grant_and_no_falling_fence() {
    let lost = hold(true, 2, [150, 151, 900]);
    for (next, rule) in [([600, 601, 700], Exclusion), ([901, 902, 950], FencesRise)] {
        let holds = vec![lost.clone(), hold(true, if rule == Exclusion { 3 } else { 1 }, next)];
        assert_eq!(broken(History { holds, ..halted(true) }), [rule]);
    }
}

#[test]
fn a_halt_excuses_forgetting_only_what_it_reported() {
    let lease = Time::from_secs(1);
    for (turn, promised_until, was_resumed, is_excused) in [
        (span(150, 300), Time::MAX, true, true),
        (span(150, 300), lease, false, true),
        (span(150, 300), Time::MAX, false, false),
        (span(10, 50), lease, true, false),
        (span(250, 300), lease, true, false),
    ] {
        let (what, turn_began, answered) = (String::new(), turn.sent, turn.answered);
        let denials = vec![Denial { what, turn_began, answered, promised_until }];
        assert_eq!(broken(History { denials, ..halted(was_resumed) }).is_empty(), is_excused);
    }
}

#[test]
fn a_lost_sale_may_show_until_the_recount_but_is_never_sold_again() {
    let verdict = |was_resumed, after: &[Change]| {
        let changes = [&[change(10, 1, Some(10)), change(-1, 150, Some(9))], after].concat();
        broken(History { changes, ..halted(was_resumed) })
    };
    let recount = Change { is_recount: true, ..change(9, 400, Some(9)) };
    assert_eq!(verdict(true, &[change(1, 300, Some(11))]), []);
    assert_eq!(verdict(false, &[change(1, 300, Some(11))]), [UnitsConserved]);
    assert_eq!(verdict(true, &[change(-1, 300, Some(9))]), [UnitsConserved]);
    assert_eq!(verdict(true, &[recount.clone(), change(-1, 600, Some(8))]), []);
    assert_eq!(verdict(true, &[recount, change(0, 600, Some(10))]), [UnitsConserved]);
}

#[test]
fn the_feed_may_jump_only_between_a_loss_and_the_resume() {
    for (written, is_excused) in [(50, false), (300, true), (600, false)] {
        let written = Time::from_millis(written);
        let movements = vec![Movement { id: 1, quantity: 5, written, ..Movement::default() }];
        assert_eq!(broken(History { movements, ..halted(true) }).is_empty(), is_excused);
    }
}
