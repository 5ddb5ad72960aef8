//! What the command sends as its bearer token. An ID token lasts minutes, so it is replaced while the command runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;

use super::error::{Error, Kind, root_cause};
use crate::cli::failure::{Failure, USAGE};

const FETCH_TIME: Duration = Duration::from_secs(5);

pub enum Credential {
    None,
    Key(String),
    /// With what it last held, for the moment in which it is being rewritten.
    File(PathBuf, Mutex<String>),
    GitHub(Arc<GitHub>),
}

impl Credential {
    pub fn from_file(path: PathBuf) -> Result<Self, Failure> {
        let unusable =
            |why: String| Failure::new(USAGE, format!("--api-key-file {}: {why}", path.display()));
        let key = read_key(&path).map_err(|error| unusable(error.to_string()))?;
        if key.is_empty() {
            return Err(unusable("it is empty".into()));
        }
        Ok(Self::File(path, key.into()))
    }

    pub fn from_github(audience: &str) -> Result<Self, Failure> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let url =
            variable("ACTIONS_ID_TOKEN_REQUEST_URL").and_then(|url| url::Url::parse(&url).ok());
        let Some((mut url, secret)) = url.zip(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")) else {
            let why = "--oidc-audience works only in a GitHub Actions job that has `permissions: id-token: write`";
            return Err(Failure::new(USAGE, why));
        };
        url.query_pairs_mut().append_pair("audience", audience);
        // This one does not trust `--ca-cert`, which is for the service.
        let mut http = reqwest::Client::builder().timeout(FETCH_TIME);
        if url.scheme() == "http" {
            http = http.tls_certs_only([]).no_proxy();
        }
        let http = http.build().map_err(|error| Failure::new(USAGE, root_cause(&error)))?;
        Ok(Self::GitHub(Arc::new(GitHub { http, url, secret, token: Mutex::default() })))
    }

    pub async fn current(&self) -> Result<Option<String>, Error> {
        Ok(match self {
            Self::None => None,
            Self::Key(key) => Some(key.clone()),
            Self::File(path, last) => {
                if let Some(key) = read_key(path).ok().filter(|key| !key.is_empty()) {
                    *last.lock() = key;
                }
                Some(last.lock().clone())
            }
            Self::GitHub(github) => Some(github.current().await?),
        })
    }
}

fn read_key(path: &PathBuf) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').trim().into())
}

/// The job's source of ID tokens on GitHub Actions.
pub struct GitHub {
    http: reqwest::Client,
    url: url::Url,
    secret: String,
    token: Mutex<Option<IdToken>>,
}

struct IdToken {
    text: String,
    replace_at: Instant,
    ends_at: Instant,
}

impl GitHub {
    /// A token that still works is replaced in the background, so that a slow GitHub delays no renewal.
    async fn current(self: &Arc<Self>) -> Result<String, Error> {
        let now = Instant::now();
        if let Some(token) = self.token.lock().as_mut().filter(|token| now < token.ends_at) {
            if now >= token.replace_at {
                token.replace_at = now + FETCH_TIME.min((token.ends_at - now) / 2);
                let github = self.clone();
                tokio::spawn(async move { github.fetch().await });
            }
            return Ok(token.text.clone());
        }
        self.fetch().await
    }

    async fn fetch(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Answer {
            value: String,
        }
        #[derive(Deserialize)]
        struct Times {
            iat: u64,
            exp: u64,
        }
        let failed = |why: String| Error {
            detail: format!("cannot get an ID token from GitHub: {why}"),
            kind: Kind::NoConnection,
        };
        let (asked, request) =
            (Instant::now(), self.http.get(self.url.clone()).bearer_auth(&self.secret));
        let answer = async { request.send().await?.error_for_status()?.json::<Answer>().await };
        let text = answer.await.map_err(|error| failed(root_cause(&error.without_url())))?.value;
        let Times { iat, exp } = jsonwebtoken::dangerous::insecure_decode_claims(&text)
            .map_err(|error| failed(error.to_string()))?;
        // Its own times give its life, since this machine's clock may differ from GitHub's.
        let life = Duration::from_secs(exp.saturating_sub(iat).min(3600));
        let (replace_at, ends_at) = (asked + life / 3, asked + life * 9 / 10);
        *self.token.lock() = Some(IdToken { text: text.clone(), replace_at, ends_at });
        Ok(text)
    }
}
