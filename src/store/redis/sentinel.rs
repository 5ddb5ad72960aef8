//! Follows the primary that the Sentinels name.
//!
//! In a planned failover the old primary stays up, and acknowledges writes that will be lost. So
//! calls pause as soon as any Sentinel announces a failover, before it promotes the replica.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::endpoint::{Address, CONNECT_TIME, Endpoint};
use super::{Failure, Redis};
use crate::store::StoreError;

/// Events prompt a look at once; this covers a lost one.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// What one Sentinel says.
struct Opinion {
    primary: Address,
    /// Rises with every failover.
    epoch: u64,
    is_about_to_promote: bool,
}

struct Panel {
    redis: Arc<Redis>,
    master: String,
    state: Mutex<State>,
}

struct State {
    opinions: Vec<Option<Result<Opinion, StoreError>>>,
    followed: Option<(u64, Address)>,
}

pub fn follow(redis: &Arc<Redis>, sentinels: Vec<Endpoint>, master: &str) {
    let opinions = sentinels.iter().map(|_| None).collect();
    let state = Mutex::new(State { opinions, followed: None });
    let panel = Arc::new(Panel { redis: redis.clone(), master: master.into(), state });
    for (seat, sentinel) in sentinels.into_iter().enumerate() {
        let panel = panel.clone();
        tokio::spawn(async move {
            loop {
                let Err(error) = panel.consult(seat, &sentinel).await;
                panel.hear(seat, Err(error));
                tokio::time::sleep(LOOK_EVERY).await;
            }
        });
    }
}

impl Panel {
    async fn consult(
        &self,
        seat: usize,
        sentinel: &Endpoint,
    ) -> Result<std::convert::Infallible, StoreError> {
        let (client, pool) = (sentinel.client(), sentinel.pool());
        let subscribe = async {
            let mut events = client.get_async_pubsub().await?;
            events.psubscribe("*").await?;
            Ok(events.into_on_message())
        };
        let subscribed = timeout(CONNECT_TIME, subscribe).await.map_err(|_| sentinel.silent())?;
        let mut events = subscribed.map_err(|error| sentinel.unusable(error))?;
        let mut connection = pool.get().await.map_err(|error| sentinel.no_connection(error))?;
        let mut questions = redis::pipe();
        questions.cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(&self.master);
        questions.cmd("SENTINEL").arg("MASTER").arg(&self.master);
        loop {
            // The facts come second, so their epoch is never older than the address.
            let (primary, facts): (Address, HashMap<String, String>) =
                questions.query_async(&mut connection).await.map_err(|error| {
                    if error.to_string().contains("No such master") {
                        StoreError::Unavailable(format!(
                            "the Sentinel at {sentinel} watches no {:?}: check --sentinel-master",
                            self.master
                        ))
                    } else if error.to_string().contains("unknown command") {
                        StoreError::Refused(format!(
                            "Redis at {sentinel} is not a Sentinel: use --redis-url"
                        ))
                    } else {
                        sentinel.unusable(error)
                    }
                })?;
            let fact = |name| facts.get(name).map_or("", String::as_str);
            let is_about_to_promote = fact("flags").contains("failover_in_progress")
                && (fact("ip"), fact("port")) == (&primary.0, &primary.1.to_string());
            let epoch = fact("config-epoch").parse().unwrap_or(0);
            self.hear(seat, Ok(Opinion { primary, epoch, is_about_to_promote }));
            if let Ok(None) = timeout(LOOK_EVERY, events.next()).await {
                return Err(sentinel.silent());
            }
        }
    }

    fn hear(&self, seat: usize, opinion: Result<Opinion, StoreError>) {
        let State { opinions, followed } = &mut *self.state.lock();
        opinions[seat] = Some(opinion);
        let heard: Vec<_> = opinions.iter().flatten().flatten().collect();
        // A Sentinel that missed a failover must not lead back to the old primary. Only when all
        // name an older epoch were they set up anew.
        if let Some(newest) = heard.iter().max_by_key(|opinion| opinion.epoch)
            && (heard.len() == opinions.len()
                || followed.as_ref().is_none_or(|(epoch, _)| newest.epoch >= *epoch))
        {
            if followed.as_ref().is_some_and(|(_, primary)| *primary != newest.primary) {
                tracing::warn!(primary = ?newest.primary, "following a Sentinel failover");
            }
            *followed = Some((newest.epoch, newest.primary.clone()));
        }
        // What a Sentinel that lags behind is about to do concerns a primary that is gone.
        let is_changing = heard.iter().any(|opinion| {
            opinion.is_about_to_promote
                && followed.as_ref().is_some_and(|(_, primary)| *primary == opinion.primary)
        });
        let route = match (&*followed, &opinions[seat]) {
            _ if is_changing => Err(Failure::Retry("a failover is under way".into())),
            (Some((_, primary)), _) => Ok(primary.clone()),
            (None, Some(Err(error))) if opinions.iter().all(Option::is_some) => {
                Err(error.clone().into())
            }
            (None, _) => return,
        };
        self.redis.reroute(|_| Some(route.clone()));
    }
}
