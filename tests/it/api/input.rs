//! One set of fields, in whichever form the caller types.

use super::steps::*;

on_every_store!(
    form_json_and_query_mean_the_same,
    nothing_means_the_defaults,
    no_field_is_ignored,
    a_get_takes_no_unknown_field,
    integers_are_read_as_typed,
    words_and_booleans_take_any_case,
    text_may_be_a_number_but_not_a_boolean,
    durations_carry_a_unit,
    a_duration_may_be_any_float,
    a_body_of_another_kind_is_named,
    bounds_are_exact,
    a_list_of_names_repeats_its_field,
    a_malformed_body_is_refused,
    a_body_is_at_most_one_mebibyte,
);

async fn form_json_and_query_mean_the_same(d: &Deployment) {
    let json = r#"{"ttl":"10m","owner":"job 42"}"#;
    let calls = [
        d.a.post("/locks/form").form("ttl=10m&owner=job+42"),
        d.a.post("/locks/raw-space").form("ttl=10m&owner=job 42"),
        d.a.post("/locks/form-from-file").form("\u{feff}ttl=10m&owner=job%2042\r\n"),
        d.a.post("/locks/json").json(json!({"ttl": "10m", "owner": "job 42"})),
        d.a.post("/locks/json-as-form").form(json),
        d.a.post("/locks/json-untyped").body(json),
        d.a.post("/locks/json-from-file").body(format!("\u{feff} \r\n\t{json}\r\n")),
        d.a.post("/locks/query?ttl=10m&owner=job%2042"),
        d.a.post("/locks/query-and-body?ttl=10m").json(json!({"owner": "job 42"})),
    ];
    for grant in all(calls).await {
        assert_lease(&grant.ok().has(json!({"owner": "job 42"})), 600_000);
    }
}

async fn nothing_means_the_defaults(d: &Deployment) {
    let nulls = r#"{"ttl":null,"wait":null,"owner":null,"mode":null,"slots":null,"reenter":null,"token":null}"#;
    for (n, body) in ["", " \n", "\u{feff}", "{}", nulls].into_iter().enumerate() {
        let grant = d.a.post(format!("/locks/{n}")).body(body).await.ok();
        assert_lease(&grant.has(json!({"mode": "exclusive", "count": 1, "slot": null})), 30_000);
    }
}

async fn no_field_is_ignored(d: &Deployment) {
    let acquire = || d.a.post("/locks/a");
    acquire().form("tll=10m").await.invalid(&["tll", "ttl", "wait"]);
    acquire().json(json!({"tll": "10m"})).await.invalid(&["tll", "ttl", "wait"]);
    acquire().json(json!({"tll": null})).await.invalid(&["tll"]);
    d.a.post("/locks/a?tll=10m").await.invalid(&["tll", "ttl"]);

    for field in ["ttl", "wait", "owner", "token", "mode", "slots", "reenter", "keep_place"] {
        acquire().form(format!("{field}=")).await.invalid(&[field]);
        acquire().form(field).await.invalid(&[field]);
        acquire().json(json!({field: ""})).await.invalid(&[field]);
    }
    acquire().token("").await.invalid(&[]);

    acquire().form("owner=job 42\r\nttl=10m").await.invalid(&["line break"]);
    acquire().form("ttl=1m&ttl=2m").await.invalid(&["ttl"]);
    acquire().body(r#"{"ttl":"1m","ttl":"2m"}"#).await.invalid(&["ttl"]);
    acquire().json(json!({"ttl": ["1m", "2m"]})).await.invalid(&["ttl"]);
    d.a.post("/locks/a?ttl=1m").form("ttl=2m").await.invalid(&["ttl"]);
    acquire().token("one").form("token=other").await.invalid(&["token"]);
    acquire().token("one").token("other").await.invalid(&[]);
    Lock::new(d, "a").assert_free().await;

    create_sku(d, "mug", "quantity=5").await;
    let twice = r#"{"items":[{"sku":"mug","amount":1,"amount":2}]}"#;
    d.a.post("/reservations").body(twice).await.invalid(&["amount"]);
    assert_stock(d, "mug", 5, 0).await;
}

async fn a_get_takes_no_unknown_field(d: &Deployment) {
    create_sku(d, "mug", "quantity=5").await;
    let reservation = reserve(d, &[("mug", 1)], json!({})).await;
    d.a.put("/latches/a").form("count=1").await.expect(201);
    for path in
        ["/locks/a", "/locks/a/wait", "/locks", "/stock", "/stock/mug", "/latches/a", &reservation]
    {
        d.a.get(format!("{path}?colour=red")).await.invalid(&["colour"]);
    }
    for path in ["/stock/mug", "/latches/a", &reservation] {
        d.a.delete(path).form("colour=red").await.invalid(&["colour"]);
    }
    d.a.post(reservation + "/commit").form("amount=1").await.invalid(&["amount"]);
    assert_stock(d, "mug", 5, 1).await;
}

async fn integers_are_read_as_typed(d: &Deployment) {
    create_sku(d, "mug", "quantity=100").await;
    let take = |body: String| d.a.post("/stock/mug/decrement").body(body);
    for amount in ["3", r#""3""#, "3.0", r#""3.0""#] {
        take(format!(r#"{{"amount":{amount}}}"#)).await.ok();
    }
    take("amount=3.0".into()).await.ok();
    let inexact = ["3.5", "3.0000000000000000001", "-1", "0", "1e30", "18446744073709551617"];
    for amount in
        inexact.into_iter().chain(["true", "[3]", "{}", r#""three""#, r#""1,000""#, r#""NaN""#])
    {
        take(format!(r#"{{"amount":{amount}}}"#)).await.invalid(&["amount"]);
    }
    take("amount=1.000".into()).await.invalid(&["amount", "separators"]);
    assert_stock(d, "mug", 85, 0).await;
}

async fn words_and_booleans_take_any_case(d: &Deployment) {
    for (word, mode) in [
        ("SHARED", "shared"),
        ("Read", "shared"),
        ("WRITE", "exclusive"),
        ("Exclusive", "exclusive"),
    ] {
        Lock::new(d, word).hold("t", &format!("mode={word}")).await.has(json!({"mode": mode}));
    }
    let lock = Lock::new(d, "a");
    lock.acquire("t", "mode=both").await.invalid(&["mode", "exclusive", "shared"]);
    for (n, yes) in [json!(true), json!("true"), json!("True")].into_iter().enumerate() {
        d.a.post("/locks/a")
            .token("t")
            .json(json!({"reenter": yes}))
            .await
            .ok()
            .has(json!({"count": n + 1}));
    }
    lock.hold("t", "reenter=FALSE").await.has(json!({"count": 3}));
    lock.acquire("t", "reenter=maybe").await.invalid(&["reenter", "true"]);
}

async fn text_may_be_a_number_but_not_a_boolean(d: &Deployment) {
    for field in ["token", "owner"] {
        d.a.post("/locks/a").json(json!({field: false})).await.invalid(&[field, "boolean"]);
    }
    d.a.post("/multi-locks").json(json!({"names": [true]})).await.invalid(&["names"]);
    d.a.post("/locks/a").json(json!({"owner": "false"})).await.ok().has(json!({"owner": "false"}));

    let set = |sku| d.a.put("/stock").json(json!({"items": [{"sku": sku, "quantity": 5}]}));
    set(json!(false)).await.invalid(&["items[0].sku", "boolean"]);
    set(json!(1042)).await.ok();
    d.a.post("/stock/1042/decrement").json(json!({"buyer": false})).await.invalid(&["buyer"]);
    assert_stock(d, "1042", 5, 0).await;
}

async fn durations_carry_a_unit(d: &Deployment) {
    let spellings = [
        ("25000ms", 25_000),
        ("45s", 45_000),
        ("1.5m", 90_000),
        ("1h30m", 5_400_000),
        ("7d", 604_800_000),
    ];
    for (ttl, ms) in spellings {
        assert_lease(&Lock::new(d, ttl).hold("t", &format!("ttl={ttl}")).await, ms);
    }
    let acquire = || d.a.post("/locks/a");
    acquire().form("ttl=30").await.invalid(&["ttl", "30s", "30ms"]);
    acquire().json(json!({"wait": 30})).await.invalid(&["wait", "30s", "30ms"]);
    for ttl in ["-5s", "soon", "s", "5x", "99999999999999999999d"] {
        acquire().form(format!("ttl={ttl}")).await.invalid(&["ttl"]);
    }
    acquire().token("t").form("wait=0").await.ok();
    acquire().token("t").json(json!({"wait": 0})).await.ok();
}

async fn a_duration_may_be_any_float(d: &Deployment) {
    for (ttl, ms) in
        [("19.998875842000075s", 19_998), ("0.3333333333333333h", 1_200_000), ("2e1s", 20_000)]
    {
        assert_lease(&Lock::new(d, ttl).hold("t", &format!("ttl={ttl}")).await, ms);
    }
    Lock::new(d, "a").hold("t", "wait=5.1e-05s").await;
    for ttl in ["1h-30m", "nans", "infs", "1e999s", "18446744073709551615s1000ms"] {
        d.a.post("/locks/b").form(format!("ttl={ttl}")).await.invalid(&["ttl"]);
    }
}

async fn a_body_of_another_kind_is_named(d: &Deployment) {
    let send = |body: &[u8]| d.a.put("/stock").body(body);
    send(b"\x1f\x8b\x08\0\0\0\0\0").await.invalid(&["compressed"]);
    send(b"\x78\x9c\xab\xae").header("content-encoding", "deflate").await.invalid(&["compressed"]);
    send(b"\xff\xfe{\0}\0").await.invalid(&["UTF-16"]);
    send(b"sku,quantity\nmug,3\n").await.invalid(&["CSV", "stock import"]);
    send(b"\"sku\";\"quantity\"\r\n\"mug\";3").await.invalid(&["CSV", "stock import"]);
}

async fn bounds_are_exact(d: &Deployment) {
    let (long, longer) = (|length| "x".repeat(length), |length: usize| "x".repeat(length + 1));
    let bounds = [
        ("ttl", "100ms".to_owned(), "99ms".to_owned()),
        ("ttl", "30d".into(), "30d1ms".into()),
        ("wait", "24h".into(), "24h1ms".into()),
        ("keep_place", "1m".into(), "60001ms".into()),
        ("slots", "1".into(), "0".into()),
        ("slots", "10000".into(), "10001".into()),
        ("owner", long(256), longer(256)),
    ];
    for (n, (field, last, past)) in bounds.into_iter().enumerate() {
        let acquire =
            |value| d.a.post(format!("/locks/{n}")).token("t").form(format!("{field}={value}"));
        acquire(past).await.invalid(&[field]);
        acquire(last).await.ok();
    }
    for token in [longer(255), "two words".into(), "clé".into()] {
        d.a.post("/locks/a").json(json!({"token": token})).await.invalid(&["token"]);
    }
    d.a.post("/locks/a").token(long(255)).await.ok();
}

async fn a_list_of_names_repeats_its_field(d: &Deployment) {
    let grants = d.a.post("/multi-locks").form("names=a&names=b").await.ok();
    assert_eq!(grants.each("locks", "name"), ["a", "b"]);
    assert_eq!(d.a.post("/multi-locks?names=c,d").await.ok().each("locks", "name"), ["c,d"]);
    d.a.post("/reservations").form("items=mug").await.invalid(&["items", "JSON"]);
}

async fn a_malformed_body_is_refused(d: &Deployment) {
    let deep = format!(r#"{{"owner":{}"#, "[".repeat(100_000));
    for body in [
        r#"{"ttl":"1m""#,
        r#"{"ttl":"1m"} x"#,
        "{ttl:1m}",
        "[]",
        "null",
        "'{\"ttl\":\"1m\"}'",
        "owner=%FF",
        &deep,
    ] {
        d.a.post("/locks/a").body(body).await.invalid(&[]);
    }
    d.a.post("/locks/a").body(b"owner=caf\xe9").await.invalid(&["UTF-8"]);
    Lock::new(d, "a").assert_free().await;
}

async fn a_body_is_at_most_one_mebibyte(d: &Deployment) {
    let padded = |length: usize| "{}".to_owned() + &" ".repeat(length - 2);
    let refusal = d.a.post("/locks/a").body(padded((1 << 20) + 1)).await.problem(413, "too_large");
    assert_eq!(refusal.header("connection"), Some("close"));
    d.a.post("/locks/a").body(padded(1 << 20)).await.ok();
}
