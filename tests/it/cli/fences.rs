//! A token may hold a lock again later, so the commands name the hold by its fence.

use super::shell::*;
use crate::support::*;

#[tokio::test]
async fn a_run_does_not_take_a_later_hold_of_its_token_for_its_own() {
    let (shell, service) = Shell::start().await;
    // In the first round a renewal notices, and in the second most likely the release.
    for (job, ends_at_once) in [("long", false), ("short", true)] {
        let line = format!("printenv LOCKSTOCK_TOKEN > token; exec ./job {job}");
        let mut run = shell.spawn(&format!("lockstock run {job} -- sh -c '{line}'"));
        shell.started(job).await;
        run.signal(Signal::SIGSTOP);
        evict(&service, job).await;
        service.post(format!("/locks/{job}")).token(shell.read("token").trim()).await.ok();
        if ends_at_once {
            shell.finish(job);
        }
        run.signal(Signal::SIGCONT);
        ended(run).await.exits(74);
        assert!(is_locked(&service, job).await);
    }
}

#[tokio::test]
async fn renew_release_and_evict_take_a_fence() {
    let (shell, service) = Shell::start().await;
    let run = async |line: &str| shell.run(&format!("LOCKSTOCK_TOKEN=t lockstock {line}")).await;
    let old = run("acquire a --json").await.json()["fence"].clone();
    run("release a").await.ok();
    let new = run("acquire a --json").await.json()["fence"].clone();
    run(&format!("renew a --fence {old}")).await.exits(74);
    run(&format!("release a --fence {old}")).await.exits(74);
    run(&format!("release a b --fence {new}")).await.exits(2);
    assert_eq!(run(&format!("evict a --fence {old}")).await.ok(), "evicted 0 from a\n");
    let id = view(&service, "a").await["holders"][0]["id"].clone();
    assert_eq!(run(&format!("evict a --id {id} --only waiter")).await.ok(), "evicted 0 from a\n");
    run(&format!("renew a --fence {new}")).await.ok();
    assert_eq!(run(&format!("evict a --fence {new}")).await.ok(), "evicted 1 from a\n");
}
