//! `lockstock pool` and `run --pool`.

use super::shell::*;

#[tokio::test]
async fn a_run_gets_the_members_that_it_asks_for() {
    let (shell, service) = Shell::start().await;
    let run = async |line: &str| shell.run(&format!("lockstock {line}")).await;
    run("run --pool sites -- true").await.exits(69).says("sites");
    run("pool set sites a 'b \"2\"' c").await.ok();
    let holder = shell.spawn("lockstock run db --pool sites --member c --owner me -- ./job j");
    shell.started("j").await;
    assert!(is_locked(&service, "db").await);
    assert_eq!(rows(&run("pool get sites").await.ok())[3], ["c", "held", "me"]);
    assert_eq!(rows(&run("pool list").await.ok())[1], ["sites", "3", "1"]);
    assert_eq!(rows(&run("status sites").await.ok())[3][3], "c");

    let print = "-- printenv LOCKSTOCK_MEMBER LOCKSTOCK_MEMBERS";
    let printed = run(&format!("run --pool sites --permits 2 {print}")).await.ok();
    assert_eq!(printed, "a\n[\"a\",\"b \\\"2\\\"\"]\n");
    run("run --pool sites --permits 3 --wait 0 -- true").await.exits(75);
    run("run --pool sites --member d -- true").await.exits(69);
    run("run sites --permits 2 -- true").await.exits(2);
    run("pool delete sites").await.exits(75);
    shell.finish("j");
    ended(holder).await.ok();
    run("pool delete sites").await.ok();
    run("pool get sites").await.exits(1);
}

#[tokio::test]
async fn an_inner_run_has_only_the_members_of_the_enclosing_one() {
    let (shell, service) = Shell::start().await;
    shell.run("lockstock pool set sites --size 2").await.ok();
    let nested = async |flags: &str| {
        let inner = format!("lockstock run --pool sites {flags} -- printenv LOCKSTOCK_MEMBER");
        shell.run(&format!("lockstock run --pool sites --member 1 -- {inner}")).await
    };
    assert_eq!(nested("").await.ok(), "1\n");
    nested("--member 0").await.exits(69).says("without the members");
    nested("--permits 2").await.exits(69);
    assert!(!is_locked(&service, "sites").await);
}

#[tokio::test]
async fn a_member_spans_commands() {
    let (shell, service) = Shell::start().await;
    shell.run("lockstock pool set sites eu").await.ok();
    shell.run("lockstock acquire --pool sites --token t").await.says("with eu").ok();
    shell.run("lockstock release sites --token t").await.ok();
    assert!(!is_locked(&service, "sites").await);
}
