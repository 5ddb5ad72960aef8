//! Making, loading and reloading API keys.

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{logged, refused_with};
use crate::support::*;

fn secret(name: &str) -> String {
    format!("secret-of-{name}")
}

fn digest(secret: &str) -> String {
    const_hex::encode(Sha256::digest(secret))
}

pub fn entry(name: &str, role: &str) -> String {
    format!(
        "[[keys]]\nname = \"{name}\"\nsha256 = \"{}\"\nrole = \"{role}\"\n",
        digest(&secret(name))
    )
}

pub fn launch(text: &str) -> (NamedTempFile, Launch) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let launch = Service::launch().env("LOCKSTOCK_KEYS_FILE", file.path());
    (file, launch)
}

/// A service with a keys file.
pub struct Keyed {
    pub service: Service,
    file: NamedTempFile,
}

impl Keyed {
    pub async fn start(text: &str) -> Self {
        let (file, launch) = launch(text);
        Self { service: launch.start().await, file }
    }

    pub fn client(&self, name: &str) -> Client {
        self.service.with_api_key(&secret(name))
    }

    pub async fn reload(&mut self, text: &str, outcome: &str) {
        std::fs::write(&self.file, text).unwrap();
        self.service.signal(Signal::SIGHUP);
        logged(&self.service, outcome).await;
    }
}

#[tokio::test]
async fn a_new_key_works_with_the_entry_printed_for_it() {
    let arguments =
        ["keys", "new", "night \"shift\"", "--role", "Read", "--prefix", "a\\b", "--prefix", "c"];
    let output = lockstock_command().args(arguments).output().unwrap();
    let [printed, told] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    let key = told.split_whitespace().last().unwrap();
    assert!(!printed.contains(key));

    let keyed = Keyed::start(&(entry("ops", "admin").trim_end().to_owned() + &printed)).await;
    let identity = json!({"name": "night \"shift\"", "role": "read", "prefixes": ["a\\b", "c"]});
    keyed.service.with_api_key(key).get("/whoami").await.has(identity);
    keyed.service.with_api_key(&digest(key)).get("/whoami").await.problem(401, "unauthenticated");
}

#[tokio::test]
async fn the_flag_sets_an_admin_key_beside_the_file() {
    let (_file, launch) = launch(&entry("viewer", "read"));
    let service = launch.env("LOCKSTOCK_API_KEY", "s3cret\n").start().await;
    service
        .get("/whoami")
        .header("authorization", "bearer  s3cret")
        .await
        .has(json!({"role": "admin"}));
    service.with_api_key(&secret("viewer")).get("/whoami").await.has(json!({"role": "read"}));
    for wrong in ["s3cret", "Bearer", "Bearer s3cre", "Basic s3cret"] {
        service.get("/whoami").header("authorization", wrong).await.problem(401, "unauthenticated");
    }
    refused_with(Service::launch().env("LOCKSTOCK_API_KEY", ""), &["--api-key", "empty"]).await;
}

#[tokio::test]
async fn a_file_from_a_windows_editor_reads_the_same() {
    let shouted =
        entry("ci", "Write").replace(&digest(&secret("ci")), &digest(&secret("ci")).to_uppercase());
    let keyed = Keyed::start(&format!("\u{feff}{}", shouted.replace('\n', "\r\n"))).await;
    keyed.client("ci").get("/whoami").await.has(json!({"name": "ci", "role": "write"}));
}

#[tokio::test]
async fn a_doubtful_file_stops_the_start_and_shows_no_key() {
    let good = entry("ci", "write");
    let pasted = |text: &str| good.replace(&format!("\"{}\"", digest(&secret("ci"))), text);
    for (text, words) in [
        (String::new(), ["no [[keys]]", "keys = []"]),
        (good.replace("write", "root"), ["line 1", "read, write or admin"]),
        (good.replace("role = \"write\"\n", ""), ["line 1", "role"]),
        (good.clone() + "prefix = [\"ci:\"]\n", ["line 5", "prefixes"]),
        (good.clone() + "prefixes = []\n", ["line 1", "empty"]),
        (good.clone() + "prefixes = [\"\"]\n", ["line 1", "empty"]),
        (good.clone() + &good.replace("\"ci\"", "\"twin\""), ["line 5", "same sha256"]),
        (pasted(&format!("\"{}\"", digest(""))), ["line 1", "empty key"]),
        (pasted("\"lsk_pasted\""), ["line 1", "64 hex digits"]),
        (good.clone() + "expires = \"lsk_pasted\"\n", ["line 1", "expires"]),
        (good.clone() + "expires = 2027-03-01T18:00:00\n", ["line 1", "18:00:00Z"]),
        (good.clone() + "max_ttl = 30\n", ["max_ttl", "unit"]),
        (good.clone() + "max_priority = 101\n", ["max_priority", "100"]),
        (good.clone() + "history = \"5m\"\n", ["history", "1h"]),
        (good.clone() + "lsk_pasted = 1\n", ["line 5", "unknown field"]),
        (pasted("lsk_pasted"), ["line 3", "--keys-file"]),
        ("keys = [\"lsk_pasted\"]".to_owned(), ["line 1", "--keys-file"]),
    ] {
        let (_file, launch) = launch(&text);
        assert!(!refused_with(launch, &words).await.contains("lsk_pasted"));
    }
}

#[tokio::test]
async fn a_reload_swaps_the_keys_and_ends_the_streams_of_those_removed() {
    let mut keyed = Keyed::start(&(entry("old", "write") + &entry("kept", "write"))).await;
    let mut revoked = keyed.client("old").get("/events").events().await;
    let mut kept = keyed.client("kept").get("/events").events().await;

    keyed.reload(&(entry("kept", "write") + &entry("new", "write")), "reloaded the keys").await;
    keyed.client("old").get("/locks").await.problem(401, "unauthenticated");
    keyed.client("new").post("/locks/a").await.ok();
    assert_eq!(kept.next().await.unwrap().data["actor"], "new");
    assert!(revoked.next().await.is_none());
}

#[tokio::test]
async fn a_bad_file_keeps_the_old_keys_and_no_file_opens_the_service() {
    let mut keyed = Keyed::start(&entry("old", "write")).await;
    keyed.reload(&(entry("new", "write") + "[[keys"), "line 5").await;
    keyed.reload("", "no [[keys]]").await;
    keyed.client("old").get("/locks").await.ok();
    keyed.client("new").get("/locks").await.problem(401, "unauthenticated");

    keyed.reload("keys = []", "reloaded the keys").await;
    keyed.service.get("/locks").await.problem(401, "unauthenticated");
    keyed.client("old").get("/locks").await.problem(401, "unauthenticated");
}

#[tokio::test]
async fn a_key_and_its_streams_end_when_it_expires() {
    let expiring = |name, when: &str| format!("{}expires = {when}\n", entry(name, "write"));
    let lasting =
        expiring("past", "2020-01-01") + &expiring("later", "\"2999-01-01T01:00:00+01:00\"");
    let mut keyed = Keyed::start(&lasting).await;
    let refusal = keyed.client("past").get("/locks").await.problem(401, "unauthenticated");
    assert!(refusal.str("detail").contains("expired at 2020-01-01T00:00:00.000Z"), "{refusal:?}");
    let later = keyed.client("later");
    later.get("/whoami").await.ok().has(json!({"expires_at": "2999-01-01T00:00:00.000Z"}));

    let soon = std::time::SystemTime::now() + std::time::Duration::from_secs(4);
    let brief = expiring("brief", &humantime::format_rfc3339_millis(soon).to_string());
    keyed.reload(&(lasting + &brief), "reloaded the keys").await;
    let mut ending = keyed.client("brief").get("/events").events().await;
    let mut kept = later.get("/events").events().await;
    assert!(ending.next().await.is_none());
    keyed.client("brief").get("/locks").await.problem(401, "unauthenticated");
    later.post("/locks/a").await.ok();
    assert_eq!(kept.next().await.unwrap().data["actor"], "later");
}

#[tokio::test]
async fn a_new_key_takes_an_expiry_and_caps() {
    let flags = "keys new ci --expires 90d --max-ttl 10s --max-priority -5 --history 30d";
    let output = lockstock_command().args(flags.split(' ')).output().unwrap();
    let keyed = Keyed::start(str::from_utf8(&output.stdout).unwrap()).await;
    let key = str::from_utf8(&output.stderr).unwrap().split_whitespace().last().unwrap();
    let client = keyed.service.with_api_key(key);
    let caps = json!({"max_ttl_ms": 10_000, "max_priority": -5, "history_ms": 2_592_000_000_u64});
    let identity = client.get("/whoami").await.ok().has(caps);
    let expires_at = humantime::parse_rfc3339(identity.str("expires_at")).unwrap();
    let hours_left =
        expires_at.duration_since(std::time::SystemTime::now()).unwrap().as_secs() / 3600;
    assert_eq!(hours_left, 90 * 24 - 1);

    client.post("/locks/a?ttl=11s").await.problem(403, "forbidden");
    assert!(client.post("/locks/a").token("t").await.ok().int("ttl_ms") <= 10_000);
    client.post("/locks/a/renew?ttl=11s").token("t").await.problem(403, "forbidden");
    let mistyped =
        lockstock_command().args(["keys", "new", "--expires", "1/3/2027"]).output().unwrap();
    assert!(!mistyped.status.success() && mistyped.stdout.is_empty());
}

#[tokio::test]
async fn no_key_can_use_up_the_waits_or_the_freezes() {
    let capped = entry("capped", "write") + "max_waits = 1\n";
    let (file, launch) = launch(&entry("greedy", "admin"));
    let mut keyed = Keyed { service: launch.args(["--max-waits", "4"]).start().await, file };
    let [greedy, other] = ["greedy", "other"].map(|name| keyed.client(name));
    greedy.get("/whoami").await.has(json!({"max_waits": 4}));
    keyed
        .reload(&(entry("greedy", "admin") + &entry("other", "admin") + &capped), "reloaded")
        .await;
    greedy.get("/whoami").await.has(json!({"max_waits": 2}));

    other.post("/locks/a?ttl=10m").await.ok();
    let mut streams = Vec::new();
    for (name, most) in [("greedy", 2), ("capped", 1)] {
        for _ in 0..most {
            streams.push(keyed.client(name).get("/events").events().await);
        }
        let refused = keyed.client(name).post("/locks/a?wait=1m").await.problem(429, "overloaded");
        assert!(refused.str("detail").contains("max_waits"), "{refused:?}");
    }
    other.post("/locks/a?wait=1ms").await.problem(409, "lock_busy");
    drop(streams);
    eventually("it may wait again", async || greedy.post("/locks/a?wait=1ms").await.status == 409)
        .await;

    let freeze = |client: &Client, n: u32| client.put(format!("/freezes/{n}:?reason=x&ttl=1h"));
    for n in 0..50 {
        freeze(&greedy, n).await.expect(201);
    }
    freeze(&greedy, 50).await.invalid(&["50 freezes", "other keys"]);
    freeze(&greedy, 49).await.ok();
    freeze(&other, 50).await.expect(201);
}
