//! Proof of the checker: it must fail on stores that lose writes, and on scripts that are broken on purpose.

use futures_util::future::join_all;

use crate::check::Rule;
use crate::configuration::{Configuration, named};
use crate::faults::Fault;
use crate::play;
use crate::support::BINARY;

/// The other half of this proof is that the same configurations meet the same losses with the halt on, and pass.
#[tokio::test]
#[ignore = "part of make chaos"]
async fn without_the_halt_a_loss_grants_and_sells_twice() {
    let cases: [(_, &[_]); 3] = [
        ("redis-snapshot", &[Rule::Exclusion, Rule::UnitsConserved]),
        ("sentinel", &[Rule::Exclusion, Rule::UnitsConserved]),
        // Its failover can outlast every lease.
        ("postgres-async", &[Rule::UnitsConserved]),
    ];
    let rounds = cases.map(async |(name, rules)| {
        let flags = &["--allow-volatile", "--accept-lost-writes"];
        let configuration = Configuration { flags, ..*named(name) };
        let breaks = async || {
            let report = play(&configuration, BINARY.as_ref(), 0).await;
            assert!(report.halts.is_empty(), "{name} halted all the same");
            rules.iter().all(|&rule| report.broke(rule))
        };
        // On a slow machine, the lost leases may end before a rival asks.
        assert!(breaks().await || breaks().await, "{name} does not break {rules:?}");
    });
    join_all(rounds).await;
}

/// The rule that must catch it, a piece of a script, and what replaces that.
type Bug = (Rule, &'static str, &'static str);

const BUGS: &[Bug] = &[
    (Rule::Exclusion, "    return inside == 0\n", "    return true\n"),
    (Rule::FencesRise, "math.max(batch.now_us, ring.head().stamp + 1)", "1"),
    (Rule::Order, "return arrival - ((had_turn", "return -arrival-((had_turn"),
    (Rule::Liveness, "  turns.hand_over(lock)\n  indexes.save(lock)", "  indexes.save(lock)"),
    (Rule::NewestOnly, "upgrade, outdated }", "upgrade }"),
    (Rule::Frozen, "string.sub(name, 1, #entry.prefix) == entry.prefix", "false"),
    (Rule::LedgerAddsUp, "reserved_change + 0, call, reservation)", "0, call, reservation)"),
    (Rule::NoOverRefund, "= items[index].refunded or 0", "= 0"),
    (Rule::UnitsConserved, "'increment', call.change, 0, call)", "'increment', 1, 0, call)"),
    (Rule::VersionsRise, "sku.version, sku.last_movement = id, id", "sku.last_movement = id"),
    (Rule::NothingLost, "if amount > left then", "if false then"),
    (Rule::NothingLost, "return earlier and item.amount", "return false and item.amount"),
    (Rule::NothingLost, "local paid = math.min(sku.oversold, units)", "local paid = 0"),
    (Rule::NoFalseHalt, "return math.min(own[2], its[2])", "return 0"),
];

#[tokio::test]
#[ignore = "part of make chaos"]
async fn the_checker_catches_each_planted_bug() {
    // A round spends most of its time waiting for its last leases and reservations to end.
    for side_by_side in BUGS.chunks(2) {
        join_all(side_by_side.iter().map(catch)).await;
    }
}

async fn catch(&(rule, right, wrong): &Bug) {
    let binary = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    // The copy brings the permissions.
    std::fs::copy(BINARY, &binary).unwrap();
    // The scripts' own assertions would stop some bugs before any caller met them.
    let unguarded = replace(std::fs::read(BINARY).unwrap(), "  assert_invariants(lock)\n", "");
    std::fs::write(&binary, replace(unguarded, right, wrong)).unwrap();

    let faults: &[_] = match rule {
        Rule::NoFalseHalt => &[Fault::KillPrimary],
        _ => &[Fault::FlushScripts],
    };
    // Nothing is lost here, so no round need wait at its start.
    let flags = &["--loss-check-time=0s"];
    let configuration = Configuration { flags, faults, ..*named("redis") };
    // A slow machine needs longer to meet the bug.
    let breaks = async |seconds| play(&configuration, &binary, seconds).await.broke(rule);
    assert!(breaks(3).await || breaks(20).await, "{wrong:?} does not break {rule:?}");
}

/// Pads `wrong` with spaces, since the scripts inside the binary must keep their lengths.
fn replace(mut binary: Vec<u8>, right: &str, wrong: &str) -> Vec<u8> {
    let wrong = format!("{wrong:<0$}", right.len());
    let is_there = |&at: &usize| {
        binary[at] == right.as_bytes()[0] && binary[at..].starts_with(right.as_bytes())
    };
    let places: Vec<_> = (0..binary.len()).filter(is_there).collect();
    assert!(
        !places.is_empty(),
        "the scripts no longer have {right:?}: choose another piece to break"
    );
    for at in places {
        binary[at..at + right.len()].copy_from_slice(wrong.as_bytes());
    }
    binary
}
