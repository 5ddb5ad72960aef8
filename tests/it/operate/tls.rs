//! HTTPS.

use tempfile::TempDir;

use super::{logged, refused_with};
use crate::support::*;

/// Writes a new certificate and its key, and returns the certificate for clients to trust.
fn issue(folder: &TempDir) -> reqwest::Certificate {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(folder.path().join("chain.pem"), issued.cert.pem()).unwrap();
    std::fs::write(folder.path().join("key.pem"), issued.signing_key.serialize_pem()).unwrap();
    reqwest::Certificate::from_der(issued.cert.der()).unwrap()
}

fn launch(folder: &TempDir, chain: &str, key: &str) -> Launch {
    Service::launch()
        .env("LOCKSTOCK_TLS_CERT", folder.path().join(chain))
        .env("LOCKSTOCK_TLS_KEY", folder.path().join(key))
        .unready()
}

#[tokio::test]
async fn serves_https_and_takes_up_a_renewed_certificate() {
    let folder = TempDir::new().unwrap();
    let first = issue(&folder);
    let mut service = launch(&folder, "chain.pem", "key.pem").start().await;
    let url = service.url().to_owned();
    assert!(url.starts_with("https://"));
    let trusting = |root: &reqwest::Certificate| Client::trusting(&url, [root.clone()]);
    trusting(&first).post("/locks/a").form("ttl=10m").await.ok();
    assert!(Client::new(&url.replace("https", "http")).get("/healthz").try_send().await.is_err());

    std::fs::write(folder.path().join("key.pem"), "half written").unwrap();
    service.signal(Signal::SIGHUP);
    logged(&service, "kept the old certificate").await;
    trusting(&first).get("/healthz").await.ok();

    let second = issue(&folder);
    service.signal(Signal::SIGHUP);
    logged(&service, "reloaded the certificate").await;
    trusting(&second).get("/locks/a").await.has(json!({"locked": true}));
    assert!(trusting(&first).get("/healthz").try_send().await.is_err());
}

#[tokio::test]
async fn files_that_do_not_fit_stop_the_start() {
    let folder = TempDir::new().unwrap();
    issue(&folder);
    std::fs::rename(folder.path().join("key.pem"), folder.path().join("old.pem")).unwrap();
    issue(&folder);
    refused_with(launch(&folder, "none.pem", "key.pem"), &["--tls-cert", "none.pem"]).await;
    refused_with(launch(&folder, "key.pem", "chain.pem"), &["no PEM certificate"]).await;
    refused_with(launch(&folder, "chain.pem", "chain.pem"), &["--tls-key"]).await;
    refused_with(launch(&folder, "chain.pem", "old.pem"), &["not the key of"]).await;
}
