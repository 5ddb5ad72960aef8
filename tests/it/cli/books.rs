//! The subcommands for the ledger, adjustments and reservations.

use super::shell::*;
use crate::support::*;

#[tokio::test]
async fn an_order_goes_from_cart_to_refund_and_the_history_tells_it() {
    let (shell, _service) = Shell::start().await;
    let stock = async |line: &str| shell.run(&format!("lockstock stock {line}")).await;
    stock("set mug 10").await.ok();
    assert_eq!(
        stock("adjust mug +5 mug -1 --reference po-1 --json").await.json()["items"][0]["quantity"],
        14
    );
    stock("adjust mug").await.exits(2).says("needs a whole number");
    stock("adjust mug -99").await.exits(1).says("14 available");
    for cart in ["sold mug 3 --buyer ann", "left mug 1"] {
        stock(&format!("reservation set {cart}")).await.ok();
    }
    assert_eq!(rows(&stock("reservations list --sku mug").await.ok()).len(), 3);
    stock("reservation cancel left --reason 'changed her mind'").await.ok();
    let version = stock("reservation get sold --json").await.json()["version"].clone();
    stock("reservation commit sold --if-version 1").await.exits(1).says("edited");
    stock(&format!("reservation commit sold mug 2 --if-version {version}")).await.ok();
    stock("reservation refund sold mug 1 --refund r1").await.ok();
    assert!(stock("reservation get sold").await.ok().contains("mug 2 (1 refunded)"));

    let history = stock("history mug").await.ok();
    let types = Vec::from_iter(rows(&history).into_iter().map(|row| row[2]));
    assert_eq!(
        types,
        ["TYPE", "set", "adjust", "reserve", "reserve", "cancel", "commit", "refund"]
    );
    assert!(
        history.contains("14 (+4)") && history.contains("reason changed her mind"),
        "{history}"
    );
    assert_eq!(stock("history --limit 1 --json").await.says("older").json()["type"], "refund");
    stock("reservation refund sold --refund r2 --no-restock").await.ok();
    let story = stock("history --reservation sold --type commit,refund --since 1h").await.ok();
    assert_eq!(
        Vec::from_iter(rows(&story).into_iter().map(|row| row[3])),
        ["QUANTITY", "12", "13", "13"]
    );
    assert!(story.contains("refund r2"), "{story}");
    assert!(stock("list --max-available 13").await.ok().contains("mug"));
    assert!(!stock("list --max-available 12").await.ok().contains("mug"));
    stock("delete mug").await.ok();
    stock("get mug").await.exits(1);
}

#[tokio::test]
async fn following_the_history_rides_out_a_restart() {
    let (shell, mut service) = Shell::start().await;
    service.put("/stock/mug").form("quantity=2").await.expect(201);
    let follower = shell.spawn("lockstock stock history mug --follow --json");
    eventually("it has the first", async || follower.stdout().lines().count() == 1).await;
    service.restart().await;
    service.post("/stock/mug/decrement").await.ok();
    eventually("it has the sale", async || follower.stdout().contains("decrement")).await;
    assert_eq!(follower.stdout().lines().count(), 2);
}

#[tokio::test]
async fn a_write_under_a_lock_takes_the_token_of_the_run() {
    let (shell, _service) = Shell::start().await;
    shell.run("lockstock run sync -- lockstock stock set mug 5 --lock sync").await.ok();
    shell.run("lockstock stock decrement mug --lock sync --token old").await.exits(74);
}

#[tokio::test]
async fn white_space_at_the_end_of_a_sku_shows() {
    let (shell, _service) = Shell::start().await;
    shell.run("lockstock stock set 'ABC ' 1").await.says("warning").ok();
    assert!(shell.run("lockstock stock list").await.ok().contains("\"ABC \""));
}
