//! `lockstock stock export` and `import`.

use super::shell::*;
use crate::support::*;

const CLEAN: &str =
    "{\"sku\":\"café\",\"quantity\":3}\n{\"sku\":\"mug\",\"quantity\":10,\"per_buyer\":2}\n";

#[tokio::test]
async fn counts_move_from_the_embedded_store_to_redis() {
    let (shell, embedded) = Shell::start().await;
    let redis = Redis::start().await;
    let target = Service::on(&redis).await;
    let mut lines = CLEAN.to_owned();
    for n in 0..2100u64 {
        lines += &format!(
            "{}\n",
            json!({ "sku": format!("z/\"{n:04}"), "quantity": 10u64.pow(15) - n })
        );
    }
    shell.write("stock.jsonl", &lines);
    assert_eq!(shell.run("lockstock stock import stock.jsonl").await.ok(), "imported 2102 SKUs\n");
    embedded
        .post("/reservations")
        .json(json!({ "items": [{ "sku": "café", "amount": 1 }] }))
        .await
        .expect(201);

    let to_target = format!("--url {}", target.url());
    let moved = shell
        .run(&format!("lockstock stock export | lockstock stock import {to_target} --json"))
        .await;
    assert_eq!(moved.says("reserved units of 1 SKU").json(), json!({ "imported": 2102 }));
    assert!(shell.run(&format!("lockstock stock export {to_target}")).await.ok() == lines);
}

#[tokio::test]
async fn files_as_people_save_them_give_the_same_counts() {
    let utf16 = "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes);
    let (shell, _service) = Shell::start().await;
    for saved in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into_bytes(),
        format!("\n  {}\n\n", CLEAN.replace('\n', " \n\n")).into_bytes(),
        CLEAN.trim_end().replace(":3", ":\"3\"").replace(":10", ": 10.0").into_bytes(),
        CLEAN.replace(":3", ":3,\"per_buyer\":null").into_bytes(),
        utf16.collect(),
    ] {
        shell.write("saved", saved);
        let line = "(lockstock stock set café 0 && lockstock stock set mug 0 && lockstock stock import saved) >&2";
        assert_eq!(shell.run(&format!("{line} && lockstock stock export")).await.ok(), CLEAN);
    }
}

#[tokio::test]
async fn a_bad_line_is_named_before_anything_is_written() {
    let (shell, service) = Shell::start().await;
    let good: String =
        (0..1500).map(|n| format!("{{\"sku\":\"s{n}\",\"quantity\":1}}\n")).collect();
    for (line, words) in [
        (&br#"{"sku":"x","quantity":-1}"#[..], "quantity is -1"),
        (br#"{"sku":"x","quantity":999999999999999.01}"#, "whole number"),
        (br#"{"sku":"x","quantity":"1.000"}"#, "whole number"),
        (br#"{"sku":"x","quantity":1000000000000001}"#, "10^15"),
        (br#"{"sku":"x"}"#, "quantity"),
        (br#"{"sku":"x","quantity":1,"qty":2}"#, "qty"),
        (br#"{"sku":"x","quantity":1,"quantity":2}"#, "duplicate"),
        (br#"{"sku":"","quantity":1}"#, "sku"),
        (br#"{"sku":"s6","quantity":1}"#, "is on line 7 too"),
        (br#"{"sku":"x","quan"#, "one object"),
        (b"x,1", "one object"),
        (b"{\"sku\":\"caf\xe9\",\"quantity\":1}", "not UTF-8"),
    ] {
        shell.write("bad", [good.as_bytes(), line].concat());
        shell.run("lockstock stock import bad").await.exits(2).says("line 1501").says(words);
    }
    shell.run("true | lockstock stock import").await.exits(2).says("empty");
    shell.write("good", good);
    assert_eq!(
        shell.run("lockstock stock import good --dry-run").await.ok(),
        "checked 1500 SKUs\n"
    );
    service.get("/stock").await.has(json!({ "items": [] }));
}

#[tokio::test]
async fn a_near_match_makes_no_twin_unless_it_is_wanted() {
    let (shell, service) = Shell::start().await;
    shell.run("lockstock stock set MUG-1 9 && lockstock stock set 00123 9").await.ok();
    shell.write("count.csv", "sku,quantity\nmug-1,1\n123,2\ntea,3\n");
    for flag in ["--dry-run", ""] {
        let refused = shell.run(&format!("lockstock stock import count.csv {flag}")).await.exits(2);
        refused.says(r#"line 2: "mug-1" is new, but the store has "MUG-1""#).says(r#""00123""#);
    }
    assert_eq!(service.get("/stock").await.ok().each("items", "sku"), ["00123", "MUG-1"]);
    let import = "lockstock stock import count.csv --allow-similar";
    shell.run(&format!("{import} --dry-run")).await.says("3 SKUs would be new").ok();
    shell.run(import).await.says("MUG-1").says("3 SKUs were new").ok();
    shell.run("lockstock stock import count.csv").await.says("0 SKUs were new").ok();
}

#[tokio::test]
async fn a_count_below_what_is_reserved_needs_a_flag() {
    let (shell, service) = Shell::start().await;
    service.put("/stock/mug").form("quantity=50").await.expect(201);
    service
        .post("/reservations")
        .json(json!({ "items": [{ "sku": "mug", "amount": 20 }] }))
        .await
        .expect(201);
    shell.write("stock.jsonl", CLEAN);
    shell.run("lockstock stock import stock.jsonl").await.exits(1).says("after importing 0 SKUs");
    shell.run("lockstock stock import stock.jsonl --allow-shortfall").await.ok();
    service.get("/stock/mug").await.has(json!({ "quantity": 10, "reserved": 20 }));
}

#[tokio::test]
async fn a_sku_that_the_key_may_not_touch_is_named_before_anything_is_written() {
    let keys = Shell::new("");
    let made = keys.run("lockstock keys new shop --prefix café > keys.toml").await.exits(0);
    let service =
        Service::launch().args(["--keys-file".as_ref(), &*keys.path("keys.toml")]).start().await;
    let shell = Shell::new(service.url());
    shell.write("stock.jsonl", CLEAN);
    let key = made.stderr.split_whitespace().last().unwrap();
    let import = shell.run(&format!("lockstock stock import stock.jsonl --api-key {key}")).await;
    import.exits(2).says("line 2").says("nothing was imported");
}

#[tokio::test]
async fn a_shops_csv_is_reported_whole_and_imported_only_as_told() {
    let (shell, service) = Shell::start().await;
    shell.write("shop.csv", "Handle,SKU,Location,On hand\nmug,007,Main,12\nmug,007,Annex,3\ncup,,Main,4\ntea,TEA,Main,-2\n");
    let refused = shell.run("lockstock stock import shop.csv").await.exits(2);
    refused
        .says("line 2:")
        .says("line 3:")
        .says("line 4:")
        .says("line 5:")
        .says("nothing was imported");
    shell
        .run("lockstock stock import shop.csv --sum-repeats")
        .await
        .exits(2)
        .says("--skip-invalid");
    service.get("/stock").await.has(json!({ "items": [] }));

    let import = "lockstock stock import shop.csv --sum-repeats --skip-invalid --json";
    assert_eq!(shell.run(import).await.json(), json!({ "imported": 1, "skipped": 2 }));
    let counted_at = crate::api::steps::store_time(&service).await;
    let export = shell.run("lockstock stock export --format csv | tee count.csv").await.ok();
    assert_eq!(export, "\u{feff}sku,quantity,per_buyer\n\"'007\",15,\"\"\n");
    service.post("/stock/007/decrement").await.ok();
    shell.run(&format!("lockstock stock import count.csv --counted-at {counted_at}")).await.ok();
    service.get("/stock").await.has(json!({ "items": [{ "sku": "007", "quantity": 14 }] }));
}
