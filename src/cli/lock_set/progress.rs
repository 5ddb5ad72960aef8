//! Telling stderr about a wait: a live line on a terminal, and occasional lines in a log.

use std::pin::pin;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::hold::Hold;
use crate::cli::client::{Client, Error};
use crate::cli::output::{self, LiveLine};

const LIVE_INTERVAL: Duration = Duration::from_secs(1);
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct Progress<'a> {
    client: &'a Client,
    hold: Hold,
    quiet: bool,
    began: Instant,
    shown: Option<Instant>,
    line: LiveLine,
}

impl<'a> Progress<'a> {
    pub fn new(client: &'a Client, hold: Hold, quiet: bool) -> Self {
        Self { client, hold, quiet, began: Instant::now(), shown: None, line: LiveLine }
    }

    fn due_in(&self) -> Duration {
        let interval = if output::is_interactive() { LIVE_INTERVAL } else { LOG_INTERVAL };
        self.shown.map_or(Duration::ZERO, |shown| interval.saturating_sub(shown.elapsed()))
    }

    pub fn update(&mut self, state: String) {
        if self.quiet || !self.due_in().is_zero() {
            return;
        }
        let so_far = self.shown.map(|_| format!(" ({})", output::rounded(self.began.elapsed())));
        let message =
            format!("waiting for {}{}: {state}", self.hold.name, so_far.unwrap_or_default());
        if output::is_interactive() {
            self.line.show(&message);
        } else {
            output::say(&message);
        }
        self.shown = Some(Instant::now());
    }

    /// Awaits `request`, looking at the lock now and then.
    pub async fn during<T>(&mut self, request: impl Future<Output = T>) -> T {
        let mut request = pin!(request);
        while self.shown.is_some() {
            let look = async {
                tokio::time::sleep(self.due_in()).await;
                self.client.try_once(self.hold.view(self.client)).await
            };
            tokio::select! {
                answer = &mut request => return answer,
                view = look => self.update(view.map_or_else(|error| error.detail, |view| describe(&view))),
            }
        }
        request.await
    }

    pub fn granted(&self) {
        if self.shown.is_some() {
            let waited = output::rounded(self.began.elapsed());
            output::say(&format!("got {} after {waited}", self.hold.name));
        }
    }
}

/// Describes a `lock_busy` or a `frozen`, and the lock in it with `describe_lock`.
pub fn refusal(error: &Error, describe_lock: fn(&Value) -> String) -> String {
    match error.problem() {
        Some(problem) if error.is("frozen") => output::frozen(problem),
        Some(problem) => describe_lock(&problem["lock"]),
        None => error.detail.clone(),
    }
}

/// `held by job 41 and 2 more`
pub fn holders(view: &Value) -> String {
    let holder = view["holders"][0]["owner"].as_str().unwrap_or("an unnamed holder");
    match view["holder_count"].as_u64().unwrap_or(0) {
        0 => "changing hands".into(),
        1 => format!("held by {holder}"),
        count => format!("held by {holder} and {} more", count - 1),
    }
}

/// `held by job 41; 3 waiting, 1 ahead of this one`
pub fn describe(view: &Value) -> String {
    let held = match &view["freeze"] {
        Value::Null => holders(view),
        freeze if view["holder_count"] == 0 => output::frozen(freeze),
        freeze => format!("{}; {}", holders(view), output::frozen(freeze)),
    };
    let waiting = &view["waiter_count"];
    match output::items(&view["waiters"]).iter().position(|waiter| waiter["mine"] == true) {
        Some(0) => format!("{held}; {waiting} waiting, this one is next"),
        Some(ahead) => format!("{held}; {waiting} waiting, {ahead} ahead of this one"),
        None if waiting == 0 => format!("{held}; nobody else waiting"),
        None => format!("{held}; {waiting} waiting"),
    }
}
