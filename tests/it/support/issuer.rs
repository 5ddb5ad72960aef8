//! An OpenID Connect issuer on loopback. It also hands out tokens as GitHub's runner does.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub struct Issuer {
    pub url: String,
    pub state: Mutex<IssuerState>,
}

pub struct IssuerState {
    pub key: SigningKey,
    pub is_down: bool,
    /// How often its keys were fetched.
    pub fetches: usize,
    /// How long its tokens last.
    pub life_seconds: i64,
}

pub struct SigningKey {
    pub header: Header,
    key: EncodingKey,
}

impl SigningKey {
    pub fn random() -> Self {
        // PKCS #8 for a P-256 key, up to its 32 secret bytes.
        let start = "3041020100301306072a8648ce3d020106082a8648ce3d030107042730250201010420";
        let der = [const_hex::decode(start).unwrap(), rand::random::<[u8; 32]>().into()].concat();
        let key = EncodingKey::from_ec_der(&der);
        Self::new(Algorithm::ES256, key, rand::random::<u64>().to_string())
    }

    pub fn new(algorithm: Algorithm, key: EncodingKey, id: String) -> Self {
        Self { header: Header { kid: Some(id), ..Header::new(algorithm) }, key }
    }

    pub fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.key).unwrap()
    }
}

impl Issuer {
    /// Its first key is an RSA key, as those of GitHub, GitLab and Kubernetes are.
    pub async fn start() -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let key = EncodingKey::from_rsa_der(include_bytes!("issuer-key.der"));
        let key = SigningKey::new(Algorithm::RS256, key, "first".into());
        let state = IssuerState { key, is_down: false, fetches: 0, life_seconds: 300 };
        let url = format!("http://{}", listener.local_addr().unwrap());
        let issuer = Arc::new(Self { url, state: Mutex::new(state) });
        let router = Router::new().fallback(answer).with_state(issuer.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        issuer
    }

    /// Adds the claims that every token has, unless `own` has them.
    pub fn claims(&self, own: &Value) -> Value {
        let now = UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let exp = now + self.state.lock().life_seconds;
        let mut claims =
            json!({"iss": self.url, "aud": "lockstock", "iat": now, "nbf": now - 5, "exp": exp});
        claims.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        claims
    }

    pub fn token(&self, own: &Value) -> String {
        let claims = self.claims(own);
        self.state.lock().key.sign(&claims)
    }

    /// The variables with which a GitHub job in this environment asks for its tokens.
    pub fn github_variables(&self, environment: &str) -> [(&'static str, String); 2] {
        [
            ("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/token?api-version=2.0", self.url)),
            ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", environment.into()),
        ]
    }
}

pub fn github_claims(environment: &str) -> Value {
    json!({
        "sub": format!("repo:acme/shop:environment:{environment}"), "environment": environment,
        "repository": "acme/shop", "repository_owner": "acme", "repository_id": "74",
        "ref": "refs/heads/main", "ref_type": "branch", "event_name": "push",
    })
}

pub fn gitlab_claims(environment: &str) -> Value {
    json!({
        "sub": "project_path:acme/shop:ref_type:branch:ref:main", "environment": environment,
        "project_path": "acme/shop", "namespace_path": "acme", "runner_id": 1,
        "ref": "main", "ref_type": "branch", "ref_protected": "true",
    })
}

async fn answer(
    State(issuer): State<Arc<Issuer>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    if issuer.state.lock().is_down {
        return Err(StatusCode::BAD_GATEWAY);
    }
    Ok(Json(match uri.path() {
        "/.well-known/openid-configuration" => {
            json!({"issuer": issuer.url, "jwks_uri": format!("{}/keys", issuer.url)})
        }
        "/keys" => {
            let IssuerState { key: SigningKey { header, key }, fetches, .. } =
                &mut *issuer.state.lock();
            let mut jwk = Jwk::from_encoding_key(key, header.alg).unwrap();
            (jwk.common.key_id, *fetches) = (header.kid.clone(), *fetches + 1);
            json!({"keys": [{"kty": "of a later kind"}, {"kty": "oct", "kid": "shared", "k": SHARED_SECRET_IN_BASE64}, jwk]})
        }
        "/token" => {
            let environment =
                headers["authorization"].to_str().unwrap().trim_start_matches("Bearer ");
            let mut claims = github_claims(environment);
            claims["aud"] = uri.query().unwrap().split_once("&audience=").unwrap().1.into();
            json!({"value": issuer.token(&claims)})
        }
        _ => return Err(StatusCode::NOT_FOUND),
    }))
}

/// The issuer is careless enough to publish this among its keys, with the id `shared`.
pub const SHARED_SECRET: [u8; 33] = [0; 33];
const SHARED_SECRET_IN_BASE64: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
