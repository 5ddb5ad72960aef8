//! Telling stderr about a wait: a live line on a terminal, and occasional lines in a log.

use std::pin::pin;
use std::time::{Duration, Instant};

use super::hold::Hold;
use crate::api::LockView;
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
    /// The obstacle that the last refusal showed.
    obstacle: Option<String>,
}

impl<'a> Progress<'a> {
    pub fn new(client: &'a Client, hold: Hold, quiet: bool) -> Self {
        let began = Instant::now();
        Self { client, hold, quiet, began, shown: None, line: LiveLine, obstacle: None }
    }

    fn due_in(&self) -> Duration {
        let interval = if output::is_interactive() { LIVE_INTERVAL } else { LOG_INTERVAL };
        self.shown.map_or(Duration::ZERO, |shown| interval.saturating_sub(shown.elapsed()))
    }

    /// Reports a refusal. A new obstacle is said at once, and even with `--quiet`.
    pub fn refused(&mut self, error: &Error) {
        let before = std::mem::replace(&mut self.obstacle, obstacle(error));
        let state = refusal(error, describe);
        if self.obstacle.is_none() || self.obstacle == before {
            self.update(&state);
        } else if self.quiet {
            output::say(&format!("waiting for {}: {state}", self.hold.name));
        } else {
            self.show(&state);
        }
    }

    fn update(&mut self, state: &str) {
        if !self.quiet && self.due_in().is_zero() {
            self.show(state);
        }
    }

    fn show(&mut self, state: &str) {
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
                view = look => self.update(&view.map_or_else(|error| error.detail, |view| describe(&view))),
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

/// What keeps the caller out, unless it is only that somebody else has the lock. The text is the
/// same for as long as the obstacle is.
pub fn obstacle(error: &Error) -> Option<String> {
    match (error.freeze(), error.lock()) {
        (Some(freeze), _) | (_, Some(LockView { freeze: Some(freeze), .. })) => {
            Some(output::frozen(&freeze))
        }
        (_, Some(lock)) => lock.damaged.then(|| "damaged".into()),
        _ => Some(error.problem().map_or("no answer", |problem| &problem.code).into()),
    }
}

/// Describes a refusal, and the lock in a `lock_busy` with `describe_lock`.
pub fn refusal(error: &Error, describe_lock: fn(&LockView) -> String) -> String {
    match (error.freeze(), error.lock()) {
        (Some(freeze), _) => output::frozen(&freeze),
        (_, Some(lock)) => describe_lock(&lock),
        _ => error.detail.clone(),
    }
}

/// `held by job 41 and 2 more`, and any freeze.
pub fn holders(view: &LockView) -> String {
    let owner = view.holders.first().and_then(|holder| holder.hold.owner.as_deref());
    let holder = owner.unwrap_or("an unnamed holder");
    let held = match view.holder_count {
        0 if view.damaged => "its record in the store is damaged".into(),
        0 => "changing hands".into(),
        1 => format!("held by {holder}"),
        count => format!("held by {holder} and {} more", count - 1),
    };
    match &view.freeze {
        None => held,
        Some(freeze) if view.holder_count == 0 => output::frozen(freeze),
        Some(freeze) => format!("{held}; {}", output::frozen(freeze)),
    }
}

/// `held by job 41; 3 waiting, 1 ahead of this one`
fn describe(view: &LockView) -> String {
    let (held, waiting) = (holders(view), view.waiter_count);
    match view.waiters.iter().position(|waiter| waiter.mine) {
        Some(0) => format!("{held}; {waiting} waiting, this one is next"),
        Some(ahead) => format!("{held}; {waiting} waiting, {ahead} ahead of this one"),
        None if waiting == 0 => format!("{held}; nobody else waiting"),
        None => format!("{held}; {waiting} waiting"),
    }
}
