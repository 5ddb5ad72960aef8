//! An HTTP client for tests: `client.post("/locks/a").form("ttl=1m").token("t").await.ok()`.

use std::time::Duration;

use futures_util::future::BoxFuture;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use tokio::task::JoinHandle;

use super::{Events, Reply, Value, within};

/// A name as one segment of a path, or as one value of a form.
pub fn encode(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    api_key: Option<String>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self::trusting(url, [])
    }

    /// A client for `https://` that trusts these roots alone.
    pub fn trusting(url: &str, roots: impl IntoIterator<Item = reqwest::Certificate>) -> Self {
        // This fails only if another test was first.
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only(roots)
            .redirect(reqwest::redirect::Policy::none())
            // Below the server's idle limit, so that no request goes out on a connection that is being closed.
            .pool_idle_timeout(Duration::from_secs(2))
            .read_timeout(Duration::from_secs(90))
            .build()
            .unwrap();
        Self { http, url: url.to_owned(), api_key: None }
    }

    /// The same client, with an API key on every request.
    pub fn with_api_key(&self, key: &str) -> Self {
        Self { api_key: Some(key.to_owned()), ..self.clone() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn call(&self, method: &str, path: impl AsRef<str>) -> Call {
        let request = self.http.request(
            Method::from_bytes(method.as_bytes()).unwrap(),
            self.url.clone() + path.as_ref(),
        );
        Call(match &self.api_key {
            Some(key) => request.bearer_auth(key),
            None => request,
        })
    }

    pub fn get(&self, path: impl AsRef<str>) -> Call {
        self.call("GET", path)
    }

    pub fn post(&self, path: impl AsRef<str>) -> Call {
        self.call("POST", path)
    }

    pub fn put(&self, path: impl AsRef<str>) -> Call {
        self.call("PUT", path)
    }

    pub fn delete(&self, path: impl AsRef<str>) -> Call {
        self.call("DELETE", path)
    }
}

/// A request. Awaiting it sends it, and fails the test if no answer comes.
#[must_use]
pub struct Call(reqwest::RequestBuilder);

impl Call {
    pub fn json(self, body: Value) -> Self {
        Self(self.0.json(&body))
    }

    /// What `curl -d` sends.
    pub fn form(self, body: impl Into<String>) -> Self {
        self.header("content-type", "application/x-www-form-urlencoded").body(body.into())
    }

    /// These bytes, with no `Content-Type`.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self(self.0.body(body.into()))
    }

    pub fn header(self, name: &str, value: impl AsRef<str>) -> Self {
        Self(self.0.header(name, value.as_ref()))
    }

    pub fn token(self, token: impl AsRef<str>) -> Self {
        self.header("lock-token", token)
    }

    pub fn idempotency_key(self, key: impl AsRef<str>) -> Self {
        self.header("idempotency-key", key)
    }

    pub fn timeout(self, limit: Duration) -> Self {
        Self(self.0.timeout(limit))
    }

    /// For when the service may be gone.
    pub async fn try_send(self) -> reqwest::Result<Reply> {
        Reply::read(self.0.send().await?).await
    }

    /// Sends in the background.
    pub fn spawn(self) -> Pending {
        Pending(tokio::spawn(self.try_send()))
    }

    /// Opens an event stream. Any answer but 200 fails the test.
    pub async fn events(self) -> Events {
        let response =
            within("the stream opens", self.header("accept", "text/event-stream").0.send())
                .await
                .unwrap();
        assert!(response.status() == 200, "no stream: {:?}", Reply::read(response).await);
        Events::new(response)
    }
}

impl IntoFuture for Call {
    type Output = Reply;
    type IntoFuture = BoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.try_send().await.expect("no answer") })
    }
}

/// A request on its way. Await it for the answer; dropping it hangs up.
#[must_use]
pub struct Pending(JoinHandle<reqwest::Result<Reply>>);

impl Pending {
    pub fn is_answered(&self) -> bool {
        self.0.is_finished()
    }

    /// Closes the connection, as a caller that is killed does.
    pub fn hang_up(self) {}

    /// For when the service may be gone.
    pub async fn outcome(mut self) -> reqwest::Result<Reply> {
        (&mut self.0).await.unwrap()
    }
}

impl IntoFuture for Pending {
    type Output = Reply;
    type IntoFuture = BoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.outcome().await.expect("no answer") })
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.abort();
    }
}
