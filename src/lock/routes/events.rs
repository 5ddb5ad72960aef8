//! `/events`: a page of the past, or a live stream.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, Stream, StreamExt};
use serde::{Deserialize, Deserializer};
use utoipa::IntoParams;

use crate::api::{EVENT_TYPES, EventId, EventList, LockEvent};
use crate::http::{
    Fields, Input, Limit, Moment, Name, NameList, Problem, Text, invalid_field, scalar,
    stream_message,
};
use crate::limits::{DEFAULT_PAGE, MAX_VERSION};
use crate::lock::events::{EventPage, Filter, Subscription, Window};
use crate::lock::service::Locks;
use crate::store::{StoreError, read_in_time};

/// A stream starts with at most this many past events, which is all that one name keeps.
const MOST_REPLAYED: usize = 10_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventFields {
    /// Only this lock, with the freezes that covered it.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    name: Option<Name>,
    /// Only locks whose names start with this.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    prefix: Option<Text>,
    /// Only these, such as `granted`, `evicted` or `frozen`.
    #[serde(rename = "type")]
    #[param(value_type = Option<Vec<String>>, max_items = 13)]
    types: Option<NameList<{ EVENT_TYPES.len() }>>,
    /// Only what the API key with this name did.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    actor: Option<Text>,
    /// Only events since then: a duration such as `7d`, or an RFC 3339 instant. A stream starts with them.
    #[param(value_type = Option<String>)]
    since: Option<Moment>,
    /// Only events before then, written like `since`. Not for a stream.
    #[param(value_type = Option<String>)]
    until: Option<Moment>,
    /// 100 if omitted. A stream starts with this many recent events, or with none.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000)]
    limit: Option<Limit>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Cursor>,
}

impl Fields for EventFields {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.name.iter()
    }
}

/// The id that the events before an instant end with.
fn last_id_before(moment: Moment) -> Option<EventId> {
    moment.store_us.map(|us| EventId::last_at(us.clamp(1, MAX_VERSION) - 1))
}

struct Cursor(EventId);

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| text.parse().ok().map(Self);
        scalar(deserializer, || "the next_cursor of an earlier page".into(), parse)
    }
}

fn filter(input: &Input<EventFields>) -> Result<Filter, Problem> {
    let EventFields { name, prefix, types, actor, .. } = &input.fields;
    if name.is_some() && prefix.is_some() {
        return Err(invalid_field("prefix", "cannot go with `name`: give one of the two"));
    }
    let types: Vec<_> =
        types.iter().flat_map(|all| all.iter()).map(|it| it.trim().to_ascii_lowercase()).collect();
    if !types.iter().all(|kind| EVENT_TYPES.contains(&kind.as_str())) {
        return Err(invalid_field(
            "type",
            format!("must be one of {}; repeat it for several", EVENT_TYPES.join(", ")),
        ));
    }
    let prefixes = input.caller.narrow(Text::or_empty(prefix));
    Ok(Filter {
        name: name.as_deref().map(str::to_owned),
        prefixes,
        types,
        actor: actor.clone().map(|it| it.0),
    })
}

/// Lock history
///
/// Events, newest first. Freezes, evictions, overrides and halts are kept for 400 days. A name that was acquired
/// with `history` keeps all its events; others' are pushed out by newer ones.
/// With `Accept: text/event-stream` it streams them as they happen, one JSON message each, and resumes from
/// `Last-Event-ID`. An event named `gap` says that some may have been missed.
#[utoipa::path(
    get, path = "/events", tag = "Events", params(EventFields),
    responses((status = 200, description = "Events, in exact order for each name.", content(
        (EventList = "application/json"), (String = "text/event-stream"),
    )))
)]
pub async fn list_events(
    State(locks): State<Arc<Locks>>,
    input: Input<EventFields>,
) -> Result<Response, Problem> {
    let (filter, fields) = (filter(&input)?, &input.fields);
    let (since, limit) = (
        fields.since.map(|it| Window {
            after: last_id_before(it),
            max_age_ms: it.age_ms,
            ..Window::default()
        }),
        fields.limit.map(|limit| limit.0 as usize),
    );
    let read = async |window, limit| {
        let scan = locks.pacer.scan(input.caller.actor());
        read_in_time(locks.backend.events(&filter, window, limit, scan)).await?
    };
    if !input.wants_event_stream() {
        let until = fields.until.unwrap_or_default();
        let end = last_id_before(until).map(|id| EventId { stamp: id.stamp + 1, shard: 0 });
        let before = fields.cursor.as_ref().map(|cursor| cursor.0).into_iter().chain(end).min();
        let window = Window { before, min_age_ms: until.age_ms, ..since.unwrap_or_default() };
        let page = read(window, limit.unwrap_or(DEFAULT_PAGE as usize)).await?;
        return Ok(Json(EventList { items: page.events, next_cursor: page.next }).into_response());
    }
    if fields.until.is_some() {
        return Err(invalid_field("until", "is for pages: a stream has no end"));
    } else if fields.cursor.is_some() {
        return Err(invalid_field(
            "cursor",
            "is for pages: a stream resumes from the header Last-Event-ID",
        ));
    }

    let resumed = input.last_event_id()?.map(|id| Window { after: Some(id), ..Window::default() });
    let permit = locks.lifecycle.admit_wait(&input.caller)?;
    // It subscribes before it reads the past, so that no event falls between the two.
    let subscription = locks.feed.subscribe().await?;
    let past = match (resumed, since, limit) {
        (None, None, None) => Ok(EventPage::default()),
        (None, _, Some(limit)) => read(since.unwrap_or_default(), limit).await.map(|page| {
            EventPage { has_gap: page.next.is_some() && page.events.len() < limit, ..page }
        }),
        (Some(window), ..) | (None, Some(window), None) => {
            read(window, MOST_REPLAYED).await.map(|page| EventPage {
                has_gap: page.next.is_some() || page.has_gap && resumed.is_some(),
                ..page
            })
        }
    };
    let past = match past {
        // A browser gives up a stream for good after any refusal.
        Err(StoreError::Busy) => EventPage { has_gap: true, ..EventPage::default() },
        past => past?,
    };
    Ok(locks.lifecycle.live_stream(permit, messages(past, subscription, filter)))
}

fn messages(
    past: EventPage,
    subscription: Subscription,
    filter: Filter,
) -> impl Stream<Item = Event> {
    let gap = || Event::default().event("gap").data("{}");
    let message = |event: &LockEvent| stream_message(event.id, event);
    // An id with no data lets a stream resume that breaks off before its first event.
    let start = past.events.is_empty().then(|| Event::default().id(subscription.start.to_string()));
    let sent: HashSet<_> = past.events.iter().map(LockEvent::digest).collect();
    let replayed = past.events.into_iter().rev().map(move |event| message(&event));
    let first = past.has_gap.then(gap).into_iter().chain(start).chain(replayed);

    let live = stream::unfold(
        (subscription, filter, sent),
        move |(mut subscription, filter, sent)| async move {
            let news = subscription.next().await?;
            let has_gap = filter.shards().any(|shard| news.gaps.contains(&shard));
            let events = subscription
                .events_of(&news)
                .filter(|it| filter.passes(it) && !sent.contains(&it.digest()));
            let messages: Vec<_> =
                has_gap.then(gap).into_iter().chain(events.map(message)).collect();
            Some((stream::iter(messages), (subscription, filter, sent)))
        },
    );
    stream::iter(first).chain(live.flatten())
}
