//! `GET /locks` and `GET /stock`.

use super::steps::*;

on_every_store!(
    pages_cover_every_name_once_in_order,
    a_prefix_is_literal,
    a_cursor_outlives_its_item,
    only_live_locks_are_listed,
    bad_list_fields_are_refused,
);

const LISTS: [(&str, &str); 2] = [("/locks", "name"), ("/stock", "sku")];

async fn fill(d: &Deployment, names: &[impl AsRef<str>]) {
    let paths = |root| names.iter().map(move |name| format!("{root}/{}", encode(name.as_ref())));
    let locks = paths("/locks").map(|path| d.a.post(path).token("t").form("ttl=10m"));
    assert_eq!(count(&all(locks).await, 200), names.len());
    assert_eq!(
        count(&all(paths("/stock").map(|path| d.a.put(path).form("quantity=1"))).await, 201),
        names.len()
    );
}

async fn every_page(d: &Deployment, (path, field): (&str, &str), query: &str) -> Vec<Value> {
    let (mut names, mut cursor) = (Vec::new(), String::new());
    for page in 0.. {
        let page = d.via(page).get(format!("{path}?{query}{cursor}")).await.ok();
        names.extend(page.each("items", field));
        let Some(next) = page["next_cursor"].as_str() else { break };
        cursor = format!("&cursor={}", encode(next));
    }
    names
}

async fn pages_cover_every_name_once_in_order(d: &Deployment) {
    let mut names: Vec<_> = (0..130).map(|n| format!("{}{n}", ["a", "B", "é"][n % 3])).collect();
    fill(d, &names).await;
    names.sort();
    for list @ (path, field) in LISTS {
        assert_eq!(d.a.get(path).await.ok().each("items", field), names[..100]);
        d.a.get(format!("{path}?limit=1000")).await.ok().has(json!({"next_cursor": null}));
        for limit in [7, 65, 130] {
            assert_eq!(every_page(d, list, &format!("limit={limit}")).await, names);
        }
    }
}

async fn a_prefix_is_literal(d: &Deployment) {
    fill(d, &["a", "a*", "a*1", "a*\u{10ffff}", "a+", "ab", "b"]).await;
    for list in LISTS {
        assert_eq!(every_page(d, list, "prefix=a*&limit=1").await, ["a*", "a*1", "a*\u{10ffff}"]);
        assert_eq!(every_page(d, list, "prefix=b").await, ["b"]);
        d.a.get(format!("{}?prefix=c", list.0))
            .await
            .ok()
            .has(json!({"items": [], "next_cursor": null}));
    }
}

async fn a_cursor_outlives_its_item(d: &Deployment) {
    fill(d, &["a", "b", "c"]).await;
    for (path, field) in LISTS {
        let first = d.a.get(format!("{path}?limit=2")).await.ok();
        let removal = d.a.delete(format!("{path}/b"));
        assert!((if path == "/locks" { removal.token("t") } else { removal }).await.status < 300);
        let rest =
            d.b.get(format!("{path}?cursor={}", encode(first.str("next_cursor")))).await.ok();
        assert_eq!(rest.each("items", field), ["c"]);
    }
}

async fn only_live_locks_are_listed(d: &Deployment) {
    all((0..30).map(|n| d.a.post(format!("/locks/expired{n}")).form("ttl=100ms"))).await;
    let (released, held) = (Lock::new(d, "released"), Lock::new(d, "held"));
    released.hold("t", "").await;
    released.release("t", "").await.ok();
    held.hold("holder", "").await;
    let _waiter = held.queue("waiter", "").await;
    sleep_ms(110).await;
    assert_eq!(every_page(d, LISTS[0], "limit=1").await, ["held"]);
    let view = json!({"locked": true, "holders": [{"owner": "holder", "mine": true}], "waiters": [{"mine": false}]});
    d.a.get("/locks").token("holder").await.ok().has(json!({"items": [view]}));
}

async fn bad_list_fields_are_refused(d: &Deployment) {
    for (path, _) in LISTS {
        for (field, value) in [("limit", "0"), ("limit", "1001"), ("prefix", ""), ("cursor", "")] {
            d.a.get(format!("{path}?{field}={value}")).await.invalid(&[field]);
        }
    }
}
