//! Waiting for one lock, through cut connections and restarts of the service.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::hold::Hold;
use super::progress::{self, Progress};
use crate::api::{Code, Grant};
use crate::cli::client::{ANSWER_TIMEOUT, Backoff, Client, WaitLimit, given};
use crate::cli::failure::{BUSY, Failure};
use crate::cli::values;

/// Asks for the lock until it is granted. The token is the caller's own, so asking again is safe,
/// and resumes at the place that was kept.
pub async fn wait(
    client: &Client,
    hold: &mut Hold,
    mut fields: Value,
    keep_place: Duration,
    limit: &WaitLimit,
    quiet: bool,
) -> Result<(), Failure> {
    let mut progress = Progress::new(client, hold.clone(), quiet);
    let mut keep_place = Some(values::duration_field(keep_place));
    let mut pause = Backoff::default();
    // The first try does not wait, so that its refusal can say at once who holds the lock.
    let mut queued = false;
    loop {
        let poll = if queued { limit.next_poll() } else { Duration::ZERO };
        fields["wait"] = values::duration_field(poll).into();
        fields["keep_place"] = keep_place.clone().filter(|_| !poll.is_zero()).into();
        let request = hold.acquire(client, given(fields.clone()));
        let sent = Instant::now();
        let answer = progress.during(client.try_once(request.timeout(poll + ANSWER_TIMEOUT))).await;
        limit.note(&answer);
        let error = match answer {
            Ok(Grant { hold: granted, .. }) => {
                hold.fence = Some(granted.fence);
                progress.granted();
                return Ok(());
            }
            Err(error) => error,
        };
        if error.is_busy() {
            if limit.left().is_zero() {
                if quiet && progress::obstacle(&error).is_none() {
                    return Err(Failure::silent(BUSY));
                }
                let state = progress::refusal(&error, progress::holders);
                return Err(Failure::new(BUSY, format!("{} is busy: {state}", hold.name)));
            }
            queued = true;
            progress.refused(&error);
        } else if error.is(Code::Unsupported) && !fields["keep_place"].is_null() {
            // RedLock has no queue to keep a place in.
            keep_place = None;
        } else if error.is_transient() && (!poll.is_zero() || limit.may_retry()) {
            // A poll that is cut is always followed by another try, so that only a try that does
            // not wait decides between "busy" and "unreachable".
            let was_parked = sent.elapsed() > Duration::from_millis(250) && !poll.is_zero();
            if was_parked {
                pause = Backoff::default();
            }
            // Proxies cut idle requests all the time, so that alone is not worth a line.
            if !was_parked || error.problem().is_some() {
                progress.refused(&error);
            }
            pause.wait().await;
        } else {
            // There is nothing to release if no request arrived, or if a later request with this
            // token has taken over the place.
            if error.is(Code::Superseded) || !limit.has_answered() && !error.may_have_arrived() {
                hold.must_release = false;
            }
            return Err(error.into());
        }
    }
}
