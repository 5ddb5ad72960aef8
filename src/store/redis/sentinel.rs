//! Follows the primary that the Sentinels name.
//!
//! In a planned failover the old primary stays up, and acknowledges writes that will be lost. So
//! calls pause as soon as any Sentinel announces a failover, before it promotes the replica.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use deadpool_redis::Connection;
use futures_util::StreamExt;
use parking_lot::Mutex;
use redis::RedisError;
use tokio::time::timeout;

use super::checks;
use super::connection::{self, CONNECT_TIME, Pool};
use super::endpoint::{Address, Endpoint};
use super::failure::Failure;
use super::routes::Routes;
use crate::store::StoreError;

/// A Sentinel is asked again after each of its events, and this often in case an event is lost.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// What one Sentinel says.
struct Report {
    primary: Address,
    /// Rises with every failover.
    epoch: u64,
    is_about_to_promote: bool,
}

struct Sentinels {
    routes: Arc<Routes>,
    master: String,
    state: Mutex<State>,
}

struct State {
    /// The latest from each Sentinel. `None` until it has answered or failed once.
    reports: Vec<Option<Result<Report, StoreError>>>,
    /// The epoch and address of the primary in use.
    followed: Option<(u64, Address)>,
}

pub fn follow(routes: &Arc<Routes>, sentinels: Vec<Endpoint>, master: &str) {
    let reports = sentinels.iter().map(|_| None).collect();
    let state = Mutex::new(State { reports, followed: None });
    let all = Arc::new(Sentinels { routes: routes.clone(), master: master.into(), state });
    for (index, sentinel) in sentinels.into_iter().enumerate() {
        let all = all.clone();
        tokio::spawn(async move {
            loop {
                let Err(error) = all.watch(index, &sentinel).await;
                all.update(index, Err(error));
                tokio::time::sleep(LOOK_EVERY).await;
            }
        });
    }
}

impl Sentinels {
    async fn watch(&self, index: usize, sentinel: &Endpoint) -> Result<Infallible, StoreError> {
        let explain = |error| connection::explain(sentinel, error);
        let subscribe = async {
            let mut events = sentinel.client().get_async_pubsub().await?;
            events.psubscribe("*").await?;
            Ok(events.into_on_message())
        };
        let subscribed = timeout(CONNECT_TIME, subscribe).await;
        let mut events =
            subscribed.map_err(|_| connection::no_answer(sentinel))?.map_err(explain)?;
        let pool = Pool::new(sentinel.clone());
        let mut connection = pool.get().await?;
        loop {
            let report = self.ask(sentinel, &mut connection).await?;
            self.update(index, Ok(report));
            if let Ok(None) = timeout(LOOK_EVERY, events.next()).await {
                return Err(connection::no_answer(sentinel));
            }
        }
    }

    async fn ask(
        &self,
        sentinel: &Endpoint,
        connection: &mut Connection,
    ) -> Result<Report, StoreError> {
        let mut questions = redis::pipe();
        // The facts are read second, so their epoch is never older than the address.
        questions.cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(&self.master);
        questions.cmd("SENTINEL").arg("MASTER").arg(&self.master);
        let (primary, facts): (Address, HashMap<String, String>) =
            match questions.query_async(connection).await {
                Ok(answers) => answers,
                Err(error) => return Err(self.explain(sentinel, connection, error).await),
            };
        let fact = |name| facts.get(name).map_or("", String::as_str);
        let is_about_to_promote = fact("flags").contains("failover_in_progress")
            && (fact("ip"), fact("port")) == (&primary.0, &primary.1.to_string());
        let epoch = fact("config-epoch").parse().unwrap_or(0);
        Ok(Report { primary, epoch, is_about_to_promote })
    }

    /// Redis has one code for an unknown primary and for an unknown command, so this asks which it is.
    async fn explain(
        &self,
        sentinel: &Endpoint,
        connection: &mut Connection,
        error: RedisError,
    ) -> StoreError {
        if connection::code(&error).as_deref() == Some("ERR") {
            let mut address = redis::cmd("SENTINEL");
            address.arg("GET-MASTER-ADDR-BY-NAME").arg(&self.master);
            if let Ok(None::<Address>) = address.query_async(connection).await {
                return StoreError::Unavailable(format!(
                    "the Sentinel at {sentinel} watches no {:?}: check --sentinel-master",
                    self.master
                ));
            }
            if let Ok(info) = redis::cmd("INFO").query_async(connection).await
                && !checks::is_sentinel(&info)
            {
                let why = format!("Redis at {sentinel} is not a Sentinel: use --redis-url");
                return StoreError::Refused(why);
            }
        }
        connection::explain(sentinel, error)
    }

    /// Notes what one Sentinel says, and routes every shard by what all of them say.
    fn update(&self, index: usize, report: Result<Report, StoreError>) {
        let State { reports, followed } = &mut *self.state.lock();
        reports[index] = Some(report);
        let heard: Vec<_> = reports.iter().flatten().flatten().collect();
        // A Sentinel that missed a failover must not lead back to the old primary. An older
        // epoch is accepted only if every Sentinel answers, since they were then set up anew.
        if let Some(newest) = heard.iter().max_by_key(|report| report.epoch)
            && (heard.len() == reports.len()
                || followed.as_ref().is_none_or(|(epoch, _)| newest.epoch >= *epoch))
        {
            if followed.as_ref().is_some_and(|(_, primary)| *primary != newest.primary) {
                tracing::warn!(primary = ?newest.primary, "following a Sentinel failover");
            }
            *followed = Some((newest.epoch, newest.primary.clone()));
        }
        // A Sentinel that lags may still announce the failover of an earlier primary. Ignore that.
        let is_changing = heard.iter().any(|report| {
            report.is_about_to_promote
                && followed.as_ref().is_some_and(|(_, primary)| *primary == report.primary)
        });
        let route = match (&*followed, &reports[index]) {
            _ if is_changing => Err(Failure::Retry("a failover is under way".into())),
            (Some((_, primary)), _) => Ok(primary.clone()),
            (None, Some(Err(error))) if reports.iter().all(Option::is_some) => {
                Err(error.clone().into())
            }
            (None, _) => return,
        };
        self.routes.reroute(|_| Some(route.clone()));
    }
}
