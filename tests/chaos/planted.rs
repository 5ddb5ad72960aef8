//! Proof of the checker: it must fail on stores that lose writes, and on scripts that are broken on purpose.

use crate::check::Rule;
use crate::configuration::{Configuration, Store, named};
use crate::faults::Fault;
use crate::patroni::Settings;
use crate::play;
use crate::support::BINARY;

const LOSSY: &[Fault] = &[Fault::FailoverWithReplicationCut];

/// The other half of this proof is `sentinel-all`, which meets the same fault and must lose nothing.
#[tokio::test]
#[ignore = "part of make chaos"]
async fn the_checker_catches_a_redis_failover_that_loses_writes() {
    let report =
        play(&Configuration { faults: LOSSY, ..*named("sentinel") }, BINARY.as_ref(), 2).await;
    assert!(report.broke(Rule::UnitsConserved));
}

#[tokio::test]
#[ignore = "part of make chaos"]
async fn the_checker_catches_asynchronous_standbys() {
    let store = Store::Postgres(Settings { is_synchronous: false, leader_seconds: 5 });
    let configuration = Configuration { faults: LOSSY, store, ..*named("postgres") };
    assert!(play(&configuration, BINARY.as_ref(), 2).await.broke(Rule::UnitsConserved));
}

/// The rule that must catch it, a piece of a script, and what replaces that.
type Bug = (Rule, &'static str, &'static str);

const BUGS: &[Bug] = &[
    (Rule::Exclusion, "    return inside == 0\n", "    return true\n"),
    (Rule::FencesRise, "math.max(batch.now_us, ring.head().stamp + 1)", "1"),
    (Rule::Order, "return arrival - ((had_turn", "return -arrival-((had_turn"),
    (Rule::Liveness, "  turns.hand_over(lock)\n  indexes.save(lock)", "  indexes.save(lock)"),
    (Rule::NewestOnly, "    or outdated(call, lock, hold)", ""),
    (Rule::Frozen, "string.sub(name, 1, #entry.prefix) == entry.prefix", "false"),
    (Rule::LedgerAddsUp, "reserved_change + 0, call, reservation)", "0, call, reservation)"),
    (Rule::NoOverRefund, "item.amount, item.refunded or 0, item.cap)", "item.amount, 0, item.cap)"),
    (Rule::UnitsConserved, "'increment', call.change, 0, call)", "'increment', 1, 0, call)"),
    (Rule::VersionsRise, "sku.version, sku.last_movement = id, id", "sku.last_movement = id"),
    (Rule::NothingLost, "if amount > left then", "if false then"),
];

#[tokio::test]
#[ignore = "part of make chaos"]
async fn the_checker_catches_each_planted_bug() {
    let configuration = Configuration { faults: &[Fault::FlushScripts], ..*named("redis") };
    for &(rule, right, wrong) in BUGS {
        let binary = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        // The copy brings the permissions.
        std::fs::copy(BINARY, &binary).unwrap();
        std::fs::write(&binary, replace(std::fs::read(BINARY).unwrap(), right, wrong)).unwrap();
        // A slow machine needs longer to meet the bug.
        let breaks = async |seconds| play(&configuration, &binary, seconds).await.broke(rule);
        assert!(breaks(3).await || breaks(20).await, "{wrong:?} does not break {rule:?}");
    }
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
