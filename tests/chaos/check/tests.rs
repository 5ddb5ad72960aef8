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
    Change { sku: 0, delta, span: span(at, at + 1), acknowledged: seen.is_some(), seen }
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
        let denials = vec![Denial { what: String::new(), answered, promised_until }];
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
