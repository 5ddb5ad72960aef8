//! Callers that bring an ID token in place of a stored key.

use std::time::UNIX_EPOCH;

use jsonwebtoken::{Algorithm, EncodingKey};

use super::keys::{Keyed, entry, launch};
use crate::support::issuer::*;
use crate::support::*;

fn trusting(issuer: &str, name: &str, claims: &str) -> String {
    format!(
        "[[keys]]\nname = '{name}'\nrole = 'write'\nissuer = '{issuer}'\naudience = 'lockstock'\nclaims = {{ {claims} }}\n"
    )
}

async fn whoami(keyed: &Keyed, token: &str) -> Reply {
    keyed.service.with_api_key(token).get("/whoami").await
}

#[tokio::test]
async fn a_token_gets_the_first_entry_that_it_matches() {
    let issuer = Issuer::start().await;
    let entries = [
        trusting(&issuer.url, "hotfix", "repository = 'acme/shop', environment = 'hotfix'")
            + "may_override = true\n",
        trusting(&issuer.url, "github", "repository = 'acme/shop', ref = 'refs/heads/*'"),
        trusting(
            &issuer.url,
            "gitlab",
            "project_path = 'acme/*', ref_protected = true, runner_id = 1",
        ),
        trusting(&issuer.url, "pod", "'kubernetes.io' = { serviceaccount = { name = 'web' } }"),
        entry("ops", "admin"),
    ];
    let mut keyed = Keyed::start(&entries.concat()).await;
    let pod = json!({
        "sub": "system:serviceaccount:shop:web", "aud": ["api", "lockstock"],
        "kubernetes.io": {"namespace": "shop", "serviceaccount": {"name": "web"}},
    });
    let (hotfix, ordinary) = (github_claims("hotfix"), github_claims("production"));
    for (claims, name) in
        [(&hotfix, "hotfix"), (&ordinary, "github"), (&gitlab_claims("x"), "gitlab"), (&pod, "pod")]
    {
        whoami(&keyed, &issuer.token(claims))
            .await
            .ok()
            .has(json!({"name": name, "subject": claims["sub"]}));
    }

    keyed.client("ops").put("/freezes/a?reason=sale&ttl=1h").await.expect(201);
    let take = |claims| {
        keyed.service.with_api_key(&issuer.token(claims)).post("/locks/a?override_freeze=true")
    };
    take(&ordinary).await.problem(403, "forbidden");
    take(&hotfix).await.ok();
    let granted = json!({"actor": "hotfix", "subject": hotfix["sub"], "freeze": "sale"});
    keyed.client("ops").get("/events?type=granted").await.has(json!({"items": [granted]}));
    assert!(!keyed.service.logs().contains("eyJ"));

    keyed.reload(&[&*entries[1], &entries[0]].concat(), "reloaded").await;
    whoami(&keyed, &issuer.token(&hotfix)).await.ok().has(json!({"name": "github"}));
}

#[tokio::test]
async fn any_fault_of_a_token_is_a_401() {
    let (issuer, other) = (Issuer::start().await, Issuer::start().await);
    other.state.lock().key = SigningKey::random();
    let entries = trusting(&issuer.url, "ci", "repository = 'acme/shop', ref = 'refs/heads/*'")
        + &trusting(&other.url, "other", "project_path = 'acme/shop'");
    let (keyed, good) = (Keyed::start(&entries).await, issuer.claims(&github_claims("production")));
    whoami(&keyed, &issuer.token(&good)).await.ok();

    let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
    for (claim, value) in [
        ("iss", json!("https://elsewhere.example")),
        ("iss", json!(other.url)),
        ("aud", json!("another")),
        ("aud", json!(null)),
        ("exp", json!(now - 10)),
        ("exp", json!(null)),
        ("nbf", json!(now + 600)),
        ("repository", json!("acme/shop2")),
        ("repository", json!(null)),
        ("ref", json!("refs/pull/1/merge")),
    ] {
        let mut claims = good.clone();
        claims[claim] = value;
        whoami(&keyed, &issuer.token(&claims)).await.problem(401, "unauthenticated");
    }
    let token = issuer.token(&good);
    let (unsigned, claims) = (token.rsplit_once('.').unwrap().0, token.split('.').nth(1).unwrap());
    let shared = |id: &str| {
        SigningKey::new(
            Algorithm::HS256,
            EncodingKey::from_secret(&SHARED_SECRET).unwrap(),
            id.into(),
        )
        .sign(&good)
    };
    for forged in [
        other.token(&good),
        // The other issuer vouches only for its own entries.
        other.token(&github_claims("production")),
        format!("{unsigned}."),
        format!("{unsigned}.{}", issuer.token(&json!({})).rsplit('.').next().unwrap()),
        // The header is {"alg":"none"}.
        format!("eyJhbGciOiJub25lIn0.{claims}."),
        shared("shared"),
        shared("first"),
    ] {
        whoami(&keyed, &forged).await.problem(401, "unauthenticated");
    }
}

#[tokio::test]
async fn the_issuers_keys_are_followed_and_outlast_its_outage() {
    let (issuer, claims) = (Issuer::start().await, github_claims("production"));
    issuer.state.lock().is_down = true;
    let entries = trusting(&issuer.url, "ci", "repository = 'acme/shop'");
    let mut keyed = Keyed::start(&entries).await;
    let first = issuer.token(&claims);
    whoami(&keyed, &first).await.expect(503);
    issuer.state.lock().is_down = false;
    whoami(&keyed, &first).await.ok();

    issuer.state.lock().key = SigningKey::random();
    whoami(&keyed, &issuer.token(&claims)).await.ok();
    whoami(&keyed, &first).await.problem(401, "unauthenticated");

    let (began, fetches) = (std::time::Instant::now(), issuer.state.lock().fetches);
    for _ in 0..50 {
        whoami(&keyed, &SigningKey::random().sign(&issuer.claims(&claims))).await.expect(401);
    }
    assert!(issuer.state.lock().fetches - fetches <= 3 + began.elapsed().as_secs() as usize / 10);

    issuer.state.lock().is_down = true;
    keyed.reload(&(entries + &entry("ops", "admin")), "reloaded").await;
    whoami(&keyed, &issuer.token(&claims)).await.ok();
}

#[tokio::test]
async fn an_entry_that_would_admit_strangers_is_refused() {
    // No file here is accepted, so nothing is fetched from these issuers.
    let (github, own) = ("https://token.actions.githubusercontent.com", "https://ci.example");
    for (text, cause) in [
        (trusting(own, "a", ""), "narrows"),
        (trusting(own, "a", "sub = '*', aud = 'lockstock'"), "narrows"),
        (trusting(own, "a", "sub = 'repo:*:main'"), "only at its end"),
        (trusting(own, "a", "sub = 'x'").replace("audience = 'lockstock'", ""), "audience"),
        (trusting("http://ci.example", "a", "sub = 'x'"), "https"),
        (trusting(github, "a", "ref = 'refs/heads/main'"), "your account"),
        (trusting(github, "a", "repository = 'acme*'"), "your account"),
        (trusting("https://gitlab.com/", "a", "sub = 'project_path:*'"), "your account"),
        (entry("a", "write") + "issuer = 'https://ci.example'", "two entries"),
        (entry("a", "read") + "may_override = true", "role write"),
    ] {
        let (_file, launch) = launch(&text);
        let (_, said) = launch.refused().await;
        assert!(said.contains(cause), "{text}: {said}");
    }
}
