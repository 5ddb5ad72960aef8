//! Sending requests to the service, with retries.

mod address;
mod answer;
mod credential;
mod error;
mod lists;
mod retry;
mod service;
mod subject;

use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

pub use answer::{Answer, items};
pub use error::Error;
pub use retry::{Backoff, WaitLimit};
pub use service::Service;

use super::failure::Failure;
use super::output;
use crate::api::{Code, ProblemBody};
use credential::Credential;
use error::{Kind, is_unknown_ca, root_cause};
use subject::Subject;

/// The service answers within 5 s of the end of a request's own wait.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);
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

/// The same as a query, in which a list is its field repeated.
pub fn query_pairs(fields: &Value) -> Vec<(&str, &Value)> {
    let mut pairs = Vec::new();
    for (name, value) in fields.as_object().into_iter().flatten() {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        pairs.extend(values.iter().filter(|it| !it.is_null()).map(|it| (name.as_str(), it)));
    }
    pairs
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    credential: Credential,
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
    pub async fn open(&self, mut request: RequestBuilder) -> Result<Response, Error> {
        if let Some(key) = self.credential.current().await? {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.map_err(|error| self.no_answer(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: Box<ProblemBody> =
            response.json().await.map_err(|_| self.not_lockstock(status))?;
        Err(Error { detail: problem.detail.clone(), kind: Kind::Problem(status, problem) })
    }

    /// Sends `request` once, and prints the answer's warnings.
    pub async fn try_once<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let (http, request) = request.build_split();
        let request = request.map_err(|error| self.no_answer(&error))?;
        let subject = Subject::of(&request, &self.base);
        let response = self.open(RequestBuilder::from_parts(http, request)).await;
        let response = response.map_err(|error| match error.problem() {
            Some(problem) if !subject.fits_refusal(&problem.members) => self.misdelivered(),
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
        for warning in items(&answer["warnings"]).iter().filter_map(Value::as_str) {
            output::say(&format!("warning: {}", output::cell(warning)));
        }
        T::deserialize(answer).map_err(|_| self.not_lockstock(status))
    }

    /// Sends a request that is safe to repeat until it is answered, or `--retry-for` has passed.
    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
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
                    if error.is(Code::StoreHalted) && !std::mem::replace(&mut said_halt, true) {
                        output::say(&format!("still trying: {}", error.detail));
                    }
                    pause.wait().await;
                }
                answer => return answer,
            }
        }
    }

    /// Sends a change under an idempotency key, so that all its tries have one effect.
    pub async fn change<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        self.send(request.header("Idempotency-Key", crate::ids::random_id())).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn put<T: DeserializeOwned>(&self, path: &[&str], fields: Value) -> Result<T, Error> {
        self.change(self.request(Method::PUT, path).json(&given(fields))).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        fields: Value,
    ) -> Result<T, Error> {
        self.change(self.request(Method::POST, path).json(&given(fields))).await
    }

    pub async fn delete_with(&self, path: &[&str], fields: Value) -> Result<Value, Error> {
        self.change(self.request(Method::DELETE, path).query(&given(fields))).await
    }

    pub async fn delete(&self, path: &[&str]) -> Result<Value, Error> {
        self.change(self.request(Method::DELETE, path)).await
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
