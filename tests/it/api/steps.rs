//! Steps that many tests share. Successive steps take turns at the two ways in, so on Redis every test crosses
//! instances.

use std::cell::Cell;
use std::time::SystemTime;

use futures_util::StreamExt;
pub use futures_util::future::join_all;

pub use crate::support::*;

pub struct Lock {
    ways_in: [Client; 2],
    turn: Cell<usize>,
    path: String,
}

impl Lock {
    pub fn new(d: &Deployment, name: &str) -> Self {
        Self {
            ways_in: [d.a.clone(), d.b.clone()],
            turn: Cell::new(0),
            path: format!("/locks/{}", encode(name)),
        }
    }

    /// The same lock, always through one client.
    pub fn through(&self, client: &Client) -> Self {
        Self {
            ways_in: [client.clone(), client.clone()],
            turn: Cell::new(0),
            path: self.path.clone(),
        }
    }

    pub fn call(&self, method: &str, rest: &str) -> Call {
        self.ways_in[self.turn.replace(1 - self.turn.get())].call(method, self.path.clone() + rest)
    }

    /// The token is the owner too, so that views say who is who. The lease outlasts the test unless `fields` has one.
    pub fn acquire(&self, token: &str, fields: &str) -> Call {
        let fields = or_default(&or_default(fields, "ttl=10m"), &format!("owner={token}"));
        self.call("POST", "").token(token).form(fields)
    }

    /// On a busy machine a short lease can run out before its answer. The request is then repeated.
    pub async fn hold(&self, token: &str, fields: &str) -> Reply {
        let attempt = async || {
            let reply = self.acquire(token, fields).await;
            (!reply.text.contains("the lease ran out first")).then_some(reply)
        };
        eventually_some(&format!("{token} holds"), attempt).await.ok()
    }

    /// Starts a waiting acquire, and returns once it has its place.
    pub async fn queue(&self, token: &str, fields: &str) -> Pending {
        let pending = self.acquire(token, &or_default(fields, "wait=30s")).spawn();
        eventually(&format!("{token} waits"), async || {
            self.waiters().await.contains(&token.into())
        })
        .await;
        pending
    }

    pub fn release(&self, token: &str, fields: &str) -> Call {
        self.call("DELETE", "").token(token).form(fields)
    }

    pub fn renew(&self, token: &str, fields: &str) -> Call {
        self.call("POST", "/renew").token(token).form(fields)
    }

    pub fn evict(&self, fields: &str) -> Call {
        self.call("POST", "/evict").form(fields)
    }

    pub async fn view(&self) -> Reply {
        self.call("GET", "").await.ok()
    }

    pub async fn holders(&self) -> Vec<Value> {
        let mut owners = self.view().await.each("holders", "owner");
        owners.sort_by_key(Value::to_string);
        owners
    }

    pub async fn waiters(&self) -> Vec<Value> {
        self.view().await.each("waiters", "owner")
    }

    /// The `id` of this owner's entry among the `holders` or `waiters`.
    pub async fn id_of(&self, list: &str, owner: &str) -> String {
        let view = self.view().await;
        let entry = view[list].as_array().unwrap().iter().find(|entry| entry["owner"] == owner);
        entry.unwrap_or_else(|| panic!("no {owner} in {view:?}"))["id"].as_str().unwrap().to_owned()
    }

    pub async fn until_waiters(&self, owners: &[&str]) {
        eventually(&format!("the waiters are {owners:?}"), async || self.waiters().await == owners)
            .await;
    }

    pub async fn until_holders(&self, owners: &[&str]) {
        eventually(&format!("the holders are {owners:?}"), async || self.holders().await == owners)
            .await;
    }

    pub async fn until_free(&self) {
        eventually("the lock is free", async || self.view().await["locked"] == false).await;
    }

    pub async fn assert_free(&self) {
        self.view().await.has(json!({"locked": false, "holders": [], "waiters": []}));
    }
}

/// Adds `name=value` to a form that lacks that field.
fn or_default(form: &str, default: &str) -> String {
    let name = &default[..=default.find('=').unwrap()];
    match form {
        "" => default.to_owned(),
        _ if form.split('&').any(|field| field.starts_with(name)) => form.to_owned(),
        _ => format!("{form}&{default}"),
    }
}

pub async fn create_sku(d: &Deployment, sku: &str, fields: &str) -> Reply {
    d.a.put(format!("/stock/{}", encode(sku))).form(fields).await.expect(201)
}

pub async fn assert_stock(d: &Deployment, sku: &str, quantity: i64, reserved: i64) -> Reply {
    let expected = json!({"quantity": quantity, "reserved": reserved, "available": (quantity - reserved).max(0)});
    d.b.get(format!("/stock/{}", encode(sku))).await.ok().has(expected)
}

/// A request to reserve these lines, with further `fields`.
pub fn basket(client: &Client, lines: &[(&str, i64)], mut fields: Value) -> Call {
    fields["items"] = self::lines(lines, "amount");
    client.post("/reservations").json(fields)
}

/// Items that each have a SKU, and a number in `field`.
pub fn lines(lines: &[(&str, i64)], field: &str) -> Value {
    lines.iter().map(|(sku, number)| json!({"sku": sku, field: number})).collect()
}

pub fn cart(d: &Deployment, id: &str, items: &[(&str, i64)], mut fields: Value) -> Call {
    fields["items"] = lines(items, "amount");
    d.a.put(format!("/reservations/{}", encode(id))).json(fields)
}

pub fn adjust(d: &Deployment, changes: &[(&str, i64)], mut fields: Value) -> Call {
    fields["items"] = lines(changes, "change");
    d.a.post("/stock-adjustments").json(fields)
}

/// An instant of the store's clock, in a millisecond in which nothing else happens.
pub async fn store_time(client: &Client) -> String {
    sleep_ms(2).await;
    let now = client.get("/stock-totals").await.ok().str("now").to_owned();
    sleep_ms(2).await;
    now
}

/// Reserves, and returns the reservation's path.
pub async fn reserve(d: &Deployment, lines: &[(&str, i64)], fields: Value) -> String {
    format!("/reservations/{}", basket(&d.a, lines, fields).await.expect(201).str("id"))
}

pub async fn until_expired(d: &Deployment, reservation: &str) {
    eventually("the reservation expires", async || {
        d.b.get(reservation).await.ok()["state"] == "expired"
    })
    .await;
}

/// Sends all at once.
pub async fn all(calls: impl IntoIterator<Item = Call>) -> Vec<Reply> {
    join_all(calls.into_iter().map(Call::into_future)).await
}

/// Sends a crowd of calls ten at a time, so that none times out on a busy machine.
pub async fn in_tens(calls: impl IntoIterator<Item = Call>) -> Vec<Reply> {
    futures_util::stream::iter(calls).map(Call::into_future).buffered(10).collect().await
}

pub fn count(replies: &[Reply], status: u16) -> usize {
    replies.iter().filter(|reply| reply.status == status).count()
}

pub fn is_replay(reply: &Reply) -> bool {
    reply.header("idempotent-replayed") == Some("true")
}

/// An RFC 3339 instant in UTC.
#[track_caller]
pub fn instant(value: &Value) -> SystemTime {
    humantime::parse_rfc3339(value.as_str().expect("an instant")).unwrap()
}

/// Asserts that `ttl_ms` is what is left of a lease of `lease_ms` that began during this test.
#[track_caller]
pub fn assert_lease(reply: &Reply, lease_ms: i64) {
    assert!(
        (lease_ms - 10_000..=lease_ms).contains(&reply.int("ttl_ms")),
        "expected {lease_ms} ms: {reply:?}"
    );
}

/// Takes `number` other locks in the shard of `name`.
pub async fn hold_neighbours(d: &Deployment, name: &str, number: usize) {
    let shard = |name: &str| crc16::State::<crc16::XMODEM>::calculate(name.as_bytes()) % 16;
    let names = (0..).map(|n| format!("neighbour-{}-{n}", name.len()));
    let names = Vec::from_iter(names.filter(|it| shard(it) == shard(name)).take(number));
    for names in names.chunks(50) {
        let calls = names.iter().map(|name| d.a.post(format!("/locks/{name}?ttl=1h")));
        assert_eq!(count(&all(calls).await, 200), names.len());
    }
}
