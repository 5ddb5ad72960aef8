//! The subcommands that make one change, or show something.

use super::shell::*;
use crate::support::*;

#[tokio::test]
async fn a_lock_spans_commands() {
    let (shell, service) = Shell::start().await;
    for names in ["org/a", "org/a b"] {
        let token =
            shell.run(&format!("lockstock acquire {names} --ttl 1m")).await.says("fence").ok();
        let with_token = format!("{names} --token {}", token.trim());
        shell.run(&format!("lockstock acquire {names} --wait 0")).await.exits(75);
        shell.run(&format!("lockstock release {names} --token stranger")).await.exits(74);
        let renewed = shell.run(&format!("lockstock renew {with_token} --ttl 1h")).await.ok();
        assert!(renewed.contains("holding org/a for 1h"), "{renewed}");
        assert!(
            shell
                .run(&format!("lockstock release {with_token}"))
                .await
                .ok()
                .contains("released org/a")
        );
        shell.run(&format!("lockstock renew {with_token}")).await.exits(74);
        service.get("/locks").await.has(json!({ "items": [] }));
    }
}

#[tokio::test]
async fn an_own_token_repeats_and_reenters() {
    let (shell, _service) = Shell::start().await;
    let run = async |line| shell.run(&format!("LOCKSTOCK_TOKEN=job-1 lockstock {line}")).await;
    let first = run("acquire a --json").await.json();
    assert_eq!(run("acquire a --json").await.json()["fence"], first["fence"]);
    assert_eq!(run("acquire a --reenter --json").await.json()["count"], 2);
    assert_eq!(run("release a").await.ok(), "still holding a: 1 hold left\n");
    assert_eq!(run("release a --all --json").await.json(), json!({ "name": "a", "count": 0 }));
    shell.run("LOCKSTOCK_TOKEN= lockstock acquire a").await.exits(2);
}

#[tokio::test]
async fn a_failed_acquire_leaves_the_earlier_holds_of_its_token() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "c").await;
    shell.run("lockstock acquire a --token t").await.ok();
    for flag in ["", "--reenter"] {
        shell.run(&format!("lockstock acquire a b c --token t --wait 0 {flag}")).await.exits(75);
        view(&service, "a").await.has(json!({ "holders": [{ "count": 1 }] }));
        assert!(!is_locked(&service, "b").await);
    }
}

#[tokio::test]
async fn status_evict_and_events_show_hostile_text_harmlessly() {
    let (shell, service) = Shell::start().await;
    let owner = "ci\x1b[2J\t\u{202e}x";
    let grant = service.post("/locks/a").json(json!({ "owner": owner, "ttl": "1h" })).await.ok();
    let _waiter = service.post("/locks/a").form("wait=1m&owner=next").spawn();
    until_waiting(&service, "a", 1).await;
    let shown = r"ci\u{1b}[2J\t\u{202e}x";

    let all = shell.run("lockstock status").await.ok();
    assert_eq!(rows(&all)[0], ["NAME", "MODE", "HOLDERS", "WAITERS", "LEASE", "OWNER"]);
    assert_eq!(rows(&all)[1][..4], ["a", "exclusive", "1", "1"]);
    let one = shell.run("lockstock status a").await.ok();
    assert!(one.starts_with("a is locked (exclusive): 1 holder, 1 waiter\n"), "{one}");
    assert!(one.contains(&grant["fence"].to_string()) && one.ends_with("next\n"), "{one}");
    let busy = shell.run("lockstock run a --wait 0 -- true").await.stderr;
    for text in [all, one, busy, shell.run("lockstock events a").await.ok()] {
        assert!(text.contains(shown) && text.is_ascii(), "{text}");
    }
    assert_eq!(shell.run("lockstock status a --json").await.json()["holders"][0]["owner"], owner);
    assert_eq!(shell.run("lockstock status b").await.ok(), "b is free\n");
    assert_eq!(
        shell.run("lockstock status --prefix b --json").await.json(),
        json!({ "items": [] })
    );

    // Here it is the caller's own text that comes back in a message.
    let echoed = shell.run(r"lockstock stock import $'\e[2J\r'").await.exits(2).stderr;
    assert!(echoed.contains(r"\u{1b}[2J\r"), "{echoed}");

    shell.run("lockstock evict a").await.exits(2);
    assert_eq!(shell.run("lockstock evict a --all").await.ok(), "evicted 1 from a\n");
    let events = shell.run("lockstock events a --json").await.json();
    assert!(events["items"].as_array().unwrap().iter().any(|event| event["type"] == "evicted"));
}

#[tokio::test]
async fn following_events_rides_out_a_restart() {
    let (shell, mut service) = Shell::start().await;
    let follower = shell.spawn("lockstock events --prefix ci: --follow --json");
    for (round, name) in [(1, "ci:before"), (2, "ci:after")] {
        eventually("it listens", async || follower.stderr().matches("following").count() == round)
            .await;
        occupy(&service, &format!("unrelated{round}")).await;
        occupy(&service, name).await;
        eventually("it prints", async || follower.stdout().contains(name)).await;
        service.restart().await;
    }
    let name = |line| serde_json::from_str::<Value>(line).unwrap()["name"].clone();
    let printed = follower.stdout();
    assert_eq!(printed.lines().map(name).collect::<Vec<_>>(), ["ci:before", "ci:after"]);
}

#[tokio::test]
async fn stock_is_set_sold_and_listed() {
    let (shell, _service) = Shell::start().await;
    let stock = async |line: &str| shell.run(&format!("lockstock stock {line}")).await;
    let version = stock("set mug 10 --if-new --json").await.json()["version"].clone();
    assert_eq!(rows(&stock("decrement mug 3").await.ok())[1][..5], ["mug", "7", "0", "7", "-"]);
    assert_eq!(stock("--json increment mug").await.json()["quantity"], 8);
    for refused in [
        "decrement mug 9",
        "get cup",
        "set mug 1 --if-new",
        &format!("set mug 1 --if-version {version}"),
    ] {
        stock(refused).await.exits(1);
    }
    for bad in ["decrement mug 0", "decrement mug -1", "set mug 1.5", "set mug"] {
        stock(bad).await.exits(2);
    }
    stock("set mug --per-buyer 1").await.ok();
    for _ in 0..2 {
        stock("decrement mug --buyer b --idempotency-key order-1").await.ok();
    }
    stock("set cup 999999999999999").await.ok();
    let list = stock("list").await.ok();
    assert_eq!(rows(&list)[1][..2], ["cup", "999999999999999"]);
    assert_eq!(rows(&list)[2][..5], ["mug", "7", "0", "7", "1"]);
}

#[tokio::test]
async fn a_change_whose_answer_is_lost_has_one_effect() {
    let (shell, service, proxy) = Shell::behind_proxy().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    let sell = async |flags, left| {
        proxy.drop_replies();
        let sale = shell.spawn(&format!("lockstock stock decrement mug {flags}"));
        eventually("it is sold", async || service.get("/stock/mug").await["quantity"] == left)
            .await;
        proxy.cut();
        proxy.heal();
        ended(sale).await
    };
    sell("", 9).await.ok();
    let unknown = sell("--retry-for 0", 8).await.exits(69).stderr;
    let advice = unknown.split_once("safely, use ").unwrap().1;
    shell.run(&format!("lockstock stock decrement mug {advice}")).await.ok();
    service.get("/stock/mug").await.has(json!({ "quantity": 8 }));
}

#[tokio::test]
async fn a_key_and_a_private_ca_reach_the_service_and_nested_commands() {
    let files = tempfile::tempdir().unwrap();
    let (cert, key) = (files.path().join("cert.pem"), files.path().join("key.pem"));
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(&cert, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let secret = "a-key-that-is-long-enough";
    let launch = Service::launch().env("LOCKSTOCK_TLS_CERT", &cert).env("LOCKSTOCK_TLS_KEY", &key);
    let service = launch.env("LOCKSTOCK_API_KEY", secret).unready().start().await;
    let shell = Shell::new(service.url());

    let trust = format!("--ca-cert {}", cert.display());
    shell.run(&format!("lockstock ready {trust} --retry-for 20s")).await.ok();
    shell.run("lockstock ready --retry-for 0").await.exits(69).says("--ca-cert");
    shell.run("lockstock ready --ca-cert job").await.exits(2).says("no PEM certificate");
    shell.run(&format!("lockstock run a {trust} --api-key wrong -- true")).await.exits(69);
    let line = format!(
        "lockstock run a {trust} --api-key {secret} -- sh -c 'cd /; lockstock status a --json'"
    );
    assert_eq!(shell.run(&line).await.json()["locked"], true);
}

#[tokio::test]
async fn warnings_are_printed_once() {
    let (shell, _service) = Shell::start().await;
    for line in ["run ' a' -- true", "acquire undefined", "stock set null 1", "latch create nil 1"]
    {
        let stderr = shell.run(&format!("lockstock {line}")).await.exits(0).stderr;
        assert_eq!(stderr.matches("lockstock: warning: ").count(), 1, "{line}: {stderr}");
    }
    assert_eq!(shell.run("lockstock run a -- true").await.exits(0).stderr, "");
}

#[tokio::test]
async fn ready_fails_while_the_store_is_away() {
    let nobody = Port::claim();
    let service =
        Service::launch().redis(&format!("redis://{}", nobody.address())).unready().start().await;
    Shell::new(service.url()).run("lockstock ready --retry-for 0").await.exits(69);
}

#[tokio::test]
async fn help_has_examples_and_no_secrets() {
    let shell = Shell::new("http://user:SECRET@127.0.0.1:1");
    let stock = ["get", "list", "set", "decrement", "increment", "export", "import"]
        .map(|action| format!("stock {action}"));
    let others =
        ["run", "acquire", "renew", "release", "status", "evict", "events", "ready", "completions"];
    let others = others.into_iter().chain(["pool", "freeze", "latch", "forget-sequence"]);
    for command in stock.iter().map(String::as_str).chain(others) {
        let line =
            format!("LOCKSTOCK_API_KEY=SECRET LOCKSTOCK_TOKEN=SECRET lockstock {command} --help");
        let help = shell.run(&line).await.ok();
        assert!(help.contains("\nExample") && !help.contains("SECRET"), "{help}");
    }
}

#[tokio::test]
async fn completions_complete() {
    let shell = Shell::new("http://127.0.0.1:1");
    let script = r#"eval "$(lockstock completions bash)"
        COMP_WORDS=(lockstock run --hold) COMP_CWORD=2; _lockstock lockstock --hold run; echo "${COMPREPLY[@]}"
        COMP_WORDS=(lockstock g) COMP_CWORD=1; _lockstock lockstock g lockstock; echo "${COMPREPLY[@]}""#;
    assert_eq!(shell.run(script).await.ok(), "--hold-at-least\n\n");
    for other in ["zsh", "fish"] {
        assert!(
            shell
                .run(&format!("lockstock completions {other}"))
                .await
                .ok()
                .contains("hold-at-least")
        );
    }
}
