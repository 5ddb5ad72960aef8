//! An OpenID Connect issuer: fetching its signing keys, and checking a token against them.
//!
//! The keys are kept until a fetch replaces them, so an issuer that is down stops nobody whose key is known.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use parking_lot::{Mutex, RwLock};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, interval, timeout};
use url::{Host, Url};

use crate::http::{Problem, problem};

/// A key that the issuer has withdrawn works for no longer than this, while the issuer answers.
const REFRESH_EVERY: Duration = Duration::from_secs(5 * 60);
/// Anybody can send a token with an unknown key. That causes a few fetches at once, and then one in this time.
const FETCH_EVERY: Duration = Duration::from_secs(10);
const FETCHES_AT_ONCE: u32 = 3;
const FETCH_TIME: Duration = Duration::from_secs(3);
const DOCUMENT_BYTES: usize = 1 << 20;
/// By how many seconds the issuer's clock may differ from ours.
const LEEWAY: u64 = 5;

pub struct Issuer {
    pub url: String,
    /// None until a fetch has worked.
    keys: RwLock<Option<Vec<SigningKey>>>,
    fetching: tokio::sync::Mutex<()>,
    /// When the fetches that tokens have caused so far are paid for, at one in `FETCH_EVERY`.
    paid_at: Mutex<Instant>,
}

struct SigningKey {
    id: Option<String>,
    key: DecodingKey,
}

impl SigningKey {
    /// It takes RSA and ECDSA keys. A shared secret that is published would let anybody sign.
    fn read(jwk: Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(jwk).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        let is_for_signing =
            jwk.common.public_key_use.is_none_or(|it| it == PublicKeyUse::Signature);
        (is_for_signing && matches!(key.family(), AlgorithmFamily::Rsa | AlgorithmFamily::Ec))
            .then_some(Self { id: jwk.common.key_id, key })
    }

    fn may_have_signed(&self, header: &Header) -> bool {
        header.kid.is_none() || header.kid == self.id
    }
}

pub fn is_safe_to_fetch(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl Issuer {
    /// Fetches the keys now, and then from time to time until it is dropped.
    pub fn start(url: &str) -> Arc<Self> {
        let issuer = Arc::new(Self {
            url: url.trim_end_matches('/').into(),
            keys: RwLock::default(),
            fetching: tokio::sync::Mutex::default(),
            paid_at: Mutex::new(Instant::now()),
        });
        let weak = Arc::downgrade(&issuer);
        tokio::spawn(async move {
            let mut ticks = interval(REFRESH_EVERY);
            while let (_, Some(issuer)) = (ticks.tick().await, weak.upgrade()) {
                let _alone = issuer.fetching.lock().await;
                issuer.refresh().await;
            }
        });
        issuer
    }

    pub fn has_key_of(&self, header: &Header) -> bool {
        self.keys.read().iter().flatten().any(|key| key.may_have_signed(header))
    }

    /// Looks for a key that is new, unless too many tokens have asked for that lately.
    pub async fn fetch_key_of(self: Arc<Self>, header: Header) {
        // The fetch goes on if the caller hangs up, since it has been counted.
        let fetch = tokio::spawn(async move {
            let _alone = self.fetching.lock().await;
            if !self.has_key_of(&header) && self.may_fetch() {
                self.refresh().await;
            }
        });
        let _ = timeout(FETCH_TIME, fetch).await;
    }

    fn may_fetch(&self) -> bool {
        let (mut paid_at, now) = (self.paid_at.lock(), Instant::now());
        let next = now.max(*paid_at) + FETCH_EVERY;
        let may_fetch = next <= now + FETCHES_AT_ONCE * FETCH_EVERY;
        if may_fetch {
            *paid_at = next;
        }
        may_fetch
    }

    async fn refresh(&self) {
        match timeout(FETCH_TIME, self.fetch_keys())
            .await
            .context("it did not answer in time")
            .flatten()
        {
            Ok(keys) => *self.keys.write() = Some(keys),
            Err(error) => {
                tracing::warn!(issuer = self.url, "cannot fetch the issuer's keys: {error:#}")
            }
        }
    }

    async fn fetch_keys(&self) -> anyhow::Result<Vec<SigningKey>> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let discovery = Url::parse(&format!("{}/.well-known/openid-configuration", self.url))?;
        let Discovery { issuer, jwks_uri } = get(discovery.clone()).await?;
        ensure!(issuer.trim_end_matches('/') == self.url, "it calls itself {issuer:?}");
        let key_set = Url::parse(&jwks_uri)?;
        ensure!(
            key_set.scheme() == "https" || is_safe_to_fetch(&key_set) && is_loopback(&discovery),
            "its jwks_uri is not an https URL"
        );
        let KeySet { keys } = get(key_set).await?;
        Ok(keys.into_iter().filter_map(SigningKey::read).collect())
    }

    /// Gives the claims of a token that this issuer has signed, and that is valid now.
    pub fn verify(&self, token: &str, header: &Header) -> Result<Value, Problem> {
        let keys = self.keys.read();
        let Some(keys) = &*keys else {
            return Err(problem!(
                StoreUnavailable,
                "Nothing was changed; try again shortly. The keys of this ID token's issuer cannot be fetched."
            ));
        };
        let mut fault = "is not signed by a key of its issuer";
        for SigningKey { key, .. } in keys.iter().filter(|key| key.may_have_signed(header)) {
            let mut validation = Validation::new_for_family(key.family());
            // Each entry has its own audience, which `Trust` checks.
            (validation.leeway, validation.validate_nbf, validation.validate_aud) =
                (LEEWAY, true, false);
            fault = match jsonwebtoken::decode(token, key, &validation).map_err(|it| it.into_kind())
            {
                Ok(token) => return Ok(token.claims),
                Err(ErrorKind::ExpiredSignature) => "has expired",
                Err(ErrorKind::ImmatureSignature) => "is not valid yet",
                Err(ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_)) => {
                    "has no valid times"
                }
                Err(_) => fault,
            };
        }
        Err(problem!(Unauthenticated, "This ID token {fault}."))
    }
}

async fn get<T: DeserializeOwned>(url: Url) -> anyhow::Result<T> {
    // A redirect could lead away from https.
    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if is_loopback(&url) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // A small container has no roots to load.
        client = client.tls_certs_only([]);
    }
    let (mut response, mut body) =
        (client.build()?.get(url).send().await?.error_for_status()?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(body.len() <= DOCUMENT_BYTES, "its answer is over 1 MiB");
    }
    Ok(serde_json::from_slice(&body)?)
}
