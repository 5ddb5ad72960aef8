//! Sending requests to the service, with retries.

mod address;
mod error;
mod retry;
mod subject;

use std::path::PathBuf;
use std::process;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Method, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

pub use error::Error;
pub use retry::{Backoff, WaitLimit};

use super::failure::{Failure, USAGE};
use super::{output, values};
use crate::limits::MAX_PAGE;
use address::Address;
use error::{Kind, is_unknown_ca, root_cause};
use subject::Subject;

/// The service answers within 5 s of the end of a request's own wait.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);
/// Shorter than `ANSWER_TIMEOUT`, so that a request that never got a connection is known as unsent.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// Runs a subcommand to its end.
pub fn block_on(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// `fields` without those that are null, which stand for flags that were not given.
pub fn given(mut fields: Value) -> Value {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    fields
}

#[derive(clap::Args)]
#[command(next_help_heading = "Service")]
pub struct Service {
    /// Where the service listens
    #[arg(long, global = true, env = "LOCKSTOCK_URL", hide_env_values = true)]
    #[arg(default_value = "http://127.0.0.1:5625", value_parser = Address::parse)]
    url: Address,
    /// API key. Prefer the variable: other users of a machine can see flags
    #[arg(long, global = true, env = "LOCKSTOCK_API_KEY", hide_env_values = true)]
    #[arg(value_name = "KEY")]
    api_key: Option<String>,
    /// Trust the CA certificates in this PEM file, in place of the system's
    #[arg(long, global = true, env = "LOCKSTOCK_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// How long to keep trying when the service does not answer
    #[arg(long, global = true, env = "LOCKSTOCK_RETRY_FOR", value_name = "DURATION")]
    #[arg(default_value = "3s", value_parser = values::duration)]
    retry_for: Duration,
}

impl Service {
    pub fn client(&self) -> Result<Client, Failure> {
        let mut headers = HeaderMap::new();
        if let Some(key) = self.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
            let mut value = HeaderValue::from_str(&format!("Bearer {key}"))
                .map_err(|_| Failure::new(USAGE, "the API key has a control character in it"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("lockstock/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would turn a POST into a GET, whose 200 would be mistaken for a grant.
            .redirect(reqwest::redirect::Policy::none());
        if self.url.is_loopback() {
            builder = builder.no_proxy();
        }
        let base = self.url.url.clone();
        if let Some(path) = &self.ca_cert {
            let unusable = |why| Failure::new(USAGE, format!("{}: {why}", path.display()));
            let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
            let roots = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            if roots.is_empty() {
                return Err(unusable("no PEM certificate found".into()));
            }
            builder = builder.tls_certs_only(roots);
        } else if base.scheme() == "http" {
            // The system's roots are slow to load, and a small container has none.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build().map_err(|error| Failure::new(USAGE, root_cause(&error)))?;
        Ok(Client { http, base, retry_for: self.retry_for })
    }

    /// Lets a `lockstock` that `command` runs reach the same service.
    pub fn pass_to(&self, command: &mut process::Command) {
        command.env("LOCKSTOCK_URL", &self.url.given);
        command.envs(self.api_key.iter().map(|key| ("LOCKSTOCK_API_KEY", key)));
        let ca_cert = self.ca_cert.iter().flat_map(std::path::absolute);
        command.envs(ca_cert.map(|path| ("LOCKSTOCK_CA_CERT", path)));
    }
}

#[derive(serde::Deserialize)]
struct Page {
    items: Vec<Value>,
    #[serde(default)]
    next_cursor: Value,
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    pub retry_for: Duration,
}

impl Client {
    /// A request for the path made of `segments`, which may hold any character.
    pub fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut path = self.base.path().trim_end_matches('/').to_owned();
        for segment in segments {
            path.push('/');
            path.extend(utf8_percent_encode(segment, ESCAPED));
        }
        let mut url = self.base.clone();
        url.set_path(&path);
        self.http.request(method, url).timeout(ANSWER_TIMEOUT)
    }

    /// Sends `request` once, and returns a 2xx response with its body unread.
    pub async fn open(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request.send().await.map_err(|error| self.no_answer(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body: Value = response.json().await.unwrap_or_default();
        Err(match (body["code"].is_string(), body["detail"].as_str()) {
            (true, Some(detail)) => {
                Error { detail: detail.into(), kind: Kind::Problem(status, body) }
            }
            _ => self.not_lockstock(status),
        })
    }

    /// Sends `request` once, and prints the answer's warnings.
    pub async fn try_once(&self, request: RequestBuilder) -> Result<Value, Error> {
        let (http, request) = request.build_split();
        let request = request.map_err(|error| self.no_answer(&error))?;
        let subject = Subject::of(&request, &self.base);
        let response = self.open(RequestBuilder::from_parts(http, request)).await;
        let response = response.map_err(|error| match error.problem() {
            Some(problem) if !subject.fits_refusal(problem) => self.misdelivered(),
            _ => error,
        })?;
        let status = response.status();
        let answer = if status == StatusCode::NO_CONTENT {
            json!({})
        } else {
            let body = response.bytes().await.map_err(|error| self.no_answer(&error))?;
            let answer = serde_json::from_slice(&body).ok().filter(Value::is_object);
            answer.ok_or_else(|| self.not_lockstock(status))?
        };
        if !subject.fits(&answer) {
            return Err(self.misdelivered());
        }
        for warning in output::items(&answer["warnings"]) {
            output::say(&format!("warning: {}", output::cell(warning)));
        }
        Ok(answer)
    }

    /// Sends a request that is safe to repeat until it is answered, or `--retry-for` has passed.
    pub async fn send(&self, request: RequestBuilder) -> Result<Value, Error> {
        let mut pause = Backoff::default();
        let (mut first_failure, mut in_doubt, mut said_halt) = (None, false, false);
        loop {
            let Some(copy) = request.try_clone() else { return self.try_once(request).await };
            match self.try_once(copy).await {
                Err(mut error) if error.is_transient() => {
                    in_doubt |= error.may_be_applied();
                    if first_failure.get_or_insert_with(Instant::now).elapsed() >= self.retry_for {
                        if in_doubt {
                            // Whatever became of the last try, an earlier one has no answer.
                            error.kind = Kind::NoAnswer;
                        }
                        return Err(error);
                    }
                    if error.is("store_halted") && !std::mem::replace(&mut said_halt, true) {
                        output::say(&format!("still trying: {}", error.detail));
                    }
                    pause.wait().await;
                }
                answer => return answer,
            }
        }
    }

    /// Sends a change under an idempotency key, so that all its tries have one effect.
    pub async fn change(&self, request: RequestBuilder) -> Result<Value, Error> {
        self.send(request.header("Idempotency-Key", crate::ids::random_id())).await
    }

    /// Hands each page of the list at `path` to `each`.
    pub async fn pages(
        &self,
        path: &str,
        prefix: Option<&str>,
        mut each: impl FnMut(&[Value]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (filter, mut cursor) = (json!({ "prefix": prefix }), Value::Null);
        loop {
            let page = self.page(&[path], &filter, &cursor, MAX_PAGE).await?;
            each(&page.items)?;
            cursor = page.next_cursor;
            if cursor.is_null() {
                return Ok(());
            }
        }
    }

    /// The whole list at `path`.
    pub async fn list(&self, path: &str, prefix: Option<&str>) -> Result<Value, Failure> {
        let page = self.first(&[path], &json!({ "prefix": prefix }), None).await?;
        Ok(json!({ "items": page["items"] }))
    }

    /// The first `limit` items of the list at `path`, or all of them, as one page.
    pub async fn first(
        &self,
        path: &[&str],
        filter: &Value,
        limit: Option<u64>,
    ) -> Result<Value, Failure> {
        let (mut items, mut cursor) = (Vec::new(), Value::Null);
        loop {
            let left = limit.map_or(u64::MAX, |limit| limit.saturating_sub(items.len() as u64));
            let mut page = self.page(path, filter, &cursor, left.min(MAX_PAGE)).await?;
            cursor = page.next_cursor;
            let is_last = cursor.is_null() || page.items.len() as u64 >= left;
            items.append(&mut page.items);
            if is_last {
                return Ok(json!({ "items": items, "next_cursor": cursor }));
            }
        }
    }

    async fn page(
        &self,
        path: &[&str],
        filter: &Value,
        cursor: &Value,
        limit: u64,
    ) -> Result<Page, Error> {
        let request = self.request(Method::GET, path).query(&given(filter.clone()));
        let position = given(json!({ "cursor": cursor, "limit": limit }));
        let page = self.send(request.query(&position)).await?;
        serde_json::from_value(page).map_err(|_| self.not_lockstock(StatusCode::OK))
    }

    /// The address without any password in it.
    fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    fn no_answer(&self, error: &reqwest::Error) -> Error {
        if error.is_builder() {
            let detail = "a token or key has a character that a header cannot carry".into();
            return Error { detail, kind: Kind::Unsendable };
        }
        let cause = root_cause(error);
        let hint = if is_unknown_ca(error) { "; name its CA with --ca-cert" } else { "" };
        let kind = if error.is_connect() { Kind::NoConnection } else { Kind::NoAnswer };
        Error { detail: format!("no answer from {}: {cause}{hint}", self.origin()), kind }
    }

    /// The true answer is lost, so the request may have been applied.
    fn misdelivered(&self) -> Error {
        let detail = format!("the answer from {} is for another request", self.origin());
        Error { detail, kind: Kind::NoAnswer }
    }

    pub fn too_slow(&self) -> Error {
        Error {
            detail: format!("no answer from {}: it timed out", self.origin()),
            kind: Kind::NoAnswer,
        }
    }

    pub fn not_lockstock(&self, status: StatusCode) -> Error {
        let detail = format!("the answer from {} ({status}) is not Lockstock's", self.origin());
        Error { detail, kind: Kind::NotLockstock(status) }
    }
}
