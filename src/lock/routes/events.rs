//! `/events`: recent, or live.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, StreamExt};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::http::{Caller, Fields, Input, Limit, Name, Problem, Text, event_stream, invalid_field};
use crate::limits::DEFAULT_PAGE;
use crate::lock::events::{LockEvent, RING};
use crate::lock::service::Locks;
use crate::store::Shard;

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    OpenApiRouter::new().routes(routes!(list_events))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct EventFields {
    /// Only this lock.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    name: Option<Name>,
    /// Only locks whose names start with this.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    prefix: Option<Text>,
    /// 100 if omitted. A live stream starts with this many recent events, or with none.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000)]
    limit: Option<Limit>,
}

impl Fields for EventFields {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.name.iter()
    }
}

#[derive(Serialize, ToSchema)]
struct EventList {
    /// Newest first.
    items: Vec<LockEvent>,
    /// Always null: history has one page.
    #[schema(required)]
    next_cursor: Option<String>,
}

struct Filter {
    fields: EventFields,
    caller: Arc<Caller>,
}

impl Filter {
    fn passes(&self, event: &LockEvent) -> bool {
        self.caller.sees(&event.name)
            && event.name.starts_with(Text::or_empty(&self.fields.prefix))
            && self.fields.name.as_deref().is_none_or(|name| name == event.name)
    }

    async fn recent(&self, locks: &Locks, limit: u64) -> Result<Vec<LockEvent>, Problem> {
        let EventFields { name, prefix, .. } = &self.fields;
        let shards =
            name.as_deref().map_or_else(|| Shard::hashed().collect(), |it| vec![Shard::of(it)]);
        let passes_all = name.is_none() && prefix.is_none() && self.caller.prefixes.is_none();
        let events =
            locks.backend.recent_events(shards, if passes_all { limit } else { RING }).await?;
        Ok(events.into_iter().filter(|event| self.passes(event)).take(limit as usize).collect())
    }
}

/// Lock history
///
/// Recent events, newest first. With `Accept: text/event-stream` it streams them as they happen,
/// one JSON message each; an event named `gap` says that some came too fast and were missed.
#[utoipa::path(
    get, path = "/events", tag = "Events", params(EventFields),
    responses((status = 200, description = "Events, in exact order for each name.", content(
        (EventList = "application/json"), (String = "text/event-stream"),
    )))
)]
async fn list_events(
    State(locks): State<Arc<Locks>>,
    input: Input<EventFields>,
) -> Result<Response, Problem> {
    if input.fields.name.is_some() && input.fields.prefix.is_some() {
        return Err(invalid_field("prefix", "cannot go with `name`: give one of the two"));
    }
    let (is_live, limit) = (input.wants_event_stream(), input.fields.limit.map(|limit| limit.0));
    let filter = Filter { fields: input.fields, caller: input.caller };
    if !is_live {
        let items = filter.recent(&locks, limit.unwrap_or(DEFAULT_PAGE)).await?;
        return Ok(Json(EventList { items, next_cursor: None }).into_response());
    }

    let permit = locks.lifecycle.admit_wait()?;
    let subscription = locks.feed.subscribe().await?;
    let recent = match limit {
        Some(limit) => filter.recent(&locks, limit).await?,
        None => Vec::new(),
    };
    let first: Vec<_> = [Event::default().comment("live")]
        .into_iter()
        .chain(recent.iter().rev().map(message))
        .collect();
    let sent: HashSet<_> = recent.into_iter().map(|event| event.id).collect();
    // Lagging is an error too, so a slow reader's stream ends.
    let news = stream::unfold((subscription, permit), |(mut subscription, permit)| async move {
        Some((subscription.recv().await.ok()?, (subscription, permit)))
    });
    let live = news.flat_map(move |news| {
        let gap = news.has_gap.then(|| Event::default().event("gap").data("{}"));
        let wanted = news.events.iter().filter(|it| filter.passes(it) && !sent.contains(&it.id));
        stream::iter(gap.into_iter().chain(wanted.map(message)).collect::<Vec<_>>())
    });
    let closing = async move { locks.lifecycle.closing().await };
    Ok(event_stream(stream::iter(first).chain(live).take_until(closing)))
}

fn message(event: &LockEvent) -> Event {
    Event::default().id(&event.id).json_data(event).expect("an event is plain data")
}
