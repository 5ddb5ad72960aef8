//! `/movements`: a page, a wait for one, or a stream.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, Stream, StreamExt};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use crate::api::{MOVEMENT_TYPES, MovementPage};
use crate::http::{
    Fields, Flag, Input, Integer, Limit, Moment, Name, NameList, Problem, Wait, Warnings,
    invalid_field, stream_message,
};
use crate::limits::{DEFAULT_PAGE, MAX_PAGE, MAX_VERSION};
use crate::stock::Stock;
use crate::stock::error::StockError;
use crate::stock::ledger::{Filter, Query};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MovementFields {
    /// Only this SKU's.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    sku: Option<Name>,
    /// Only this reservation's: the story of one order.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    reservation: Option<Name>,
    /// Only these, such as `commit` or `refund`.
    #[serde(rename = "type")]
    #[param(value_type = Option<Vec<String>>, max_items = 10)]
    types: Option<NameList<{ MOVEMENT_TYPES.len() }>>,
    /// Only those since then: a duration such as `7d`, or an RFC 3339 instant.
    #[param(value_type = Option<String>)]
    since: Option<Moment>,
    /// Only those before then, written like `since`.
    #[param(value_type = Option<String>)]
    until: Option<Moment>,
    /// The `next_after` of the page before, or a movement's id. If omitted, from the oldest kept.
    #[param(value_type = Option<u64>, maximum = 9007199254740991u64)]
    after: Option<Integer<0, MAX_VERSION>>,
    /// Only those with a lower id. With `newest_first`, give the `next_before` of the page before.
    #[param(value_type = Option<u64>, maximum = 9007199254740991u64)]
    before: Option<Integer<0, MAX_VERSION>>,
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 100)]
    limit: Option<Limit>,
    /// If there is none yet, how long to wait for one: up to 24h.
    #[param(value_type = Option<String>)]
    wait: Option<Wait>,
    /// Show the latest. A stream starts with them, oldest first.
    #[param(value_type = Option<bool>)]
    newest_first: Option<Flag>,
}

impl Fields for MovementFields {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.sku.iter()
    }
}

async fn filter(stock: &Stock, fields: &MovementFields) -> Result<Filter, Problem> {
    let lower = |kind: &Name| (kind.trim().to_ascii_lowercase(), true);
    let types = fields.types.as_ref().map(|all| BTreeMap::from_iter(all.iter().map(lower)));
    if types.iter().flatten().any(|(kind, _)| !MOVEMENT_TYPES.contains(&kind.as_str())) {
        let fault = format!("must be one of {}; repeat it for several", MOVEMENT_TYPES.join(", "));
        return Err(invalid_field("type", fault));
    }
    let moments = [fields.since, fields.until].map(Option::unwrap_or_default);
    let has_age = moments.iter().any(|moment| moment.age_ms.is_some());
    let now_ms = if has_age { stock.now_ms().await? } else { 0 };
    let [since_us, until_us] = moments.map(|Moment { age_ms, store_us }| {
        let us = store_us.or(age_ms.map(|age| now_ms.saturating_sub(age) * 1000));
        us.map(|us| us.min(MAX_VERSION))
    });
    let [sku, reservation] =
        [&fields.sku, &fields.reservation].map(|it| it.as_deref().map(String::from));
    Ok(Filter { sku, reservation, types, since_us, until_us })
}

/// Read the ledger
///
/// Every change to a SKU's `quantity` or `reserved`, oldest first. A reader that goes on from
/// `next_after` sees each once. With `Accept: text/event-stream` they come as they happen, one JSON
/// message each; a reader that falls behind the ledger gets a last event named `history_gone`.
#[utoipa::path(
    get, path = "/movements", tag = "Movements",
    params(MovementFields,
        ("Last-Event-ID" = Option<String>, Header, nullable = false,
            description = "The id of the movement after which a stream resumes. It overrides `after`. A page ignores it.")),
    responses(
        (status = 200, description = "Movements of the SKUs that the API key may see.", content(
            (MovementPage = "application/json"), (String = "text/event-stream"),
        )),
        (status = 410, description = "`history_gone`: movements after `after` have left the ledger."),
    )
)]
pub async fn list_movements(
    State(stock): State<Arc<Stock>>,
    input: Input<MovementFields>,
) -> Result<Response, Problem> {
    let MovementFields { after, before, limit, wait, newest_first, .. } = &input.fields;
    let mut query = Query {
        filter: filter(&stock, &input.fields).await?,
        caller: input.caller.clone(),
        after: after.map(|id| id.0),
        before: before.map(|id| id.0),
        limit: limit.map_or(DEFAULT_PAGE, |limit| limit.0) as usize,
        is_newest_first: Flag::is_set(*newest_first),
    };
    if input.wants_event_stream() {
        if let Some(id) = input.last_event_id::<u64>()? {
            (query.after, query.is_newest_first) = (Some(id.min(MAX_VERSION)), false);
        }
        let permit = stock.lifecycle.admit_wait(&input.caller)?;
        let mut first = stock.movements(&query).await?;
        first.items.sort_by_key(|movement| movement.id);
        return Ok(stock.lifecycle.live_stream(permit, follow(stock.clone(), query, first)));
    }
    let wait = Duration::from_millis(Wait::ms_or(*wait, 0));
    let since_us = query.filter.since_us.filter(|_| query.after.is_none());
    let caller = input.into_caller();
    let page = match wait {
        Duration::ZERO => stock.movements(&query).await?,
        wait => stock.lifecycle.as_wait(&caller, stock.wait_for_movements(query, wait)).await??,
    };
    let mut warnings = Warnings::default();
    if page.dropped > 0 && since_us.is_some_and(|since| since <= page.dropped) {
        warnings = warnings.say(
            "The ledger no longer reaches back to `since` (--ledger-size), so the oldest movements may be missing.",
        );
    }
    Ok(warnings.attach(Json(page)).into_response())
}

/// A quiet stream sends its place this often, so that other SKUs' movements do not push that out of the ledger.
const SEND_ID_EVERY: Duration = Duration::from_secs(60);

/// The messages of `first`, and of all that follows it. It reads a page only when the reader has
/// taken the last, so a slow reader is not buffered for.
fn follow(stock: Arc<Stock>, query: Query, first: MovementPage) -> impl Stream<Item = Event> {
    let query = Query { limit: MAX_PAGE as usize, is_newest_first: false, ..query };
    let later = stream::unfold(Some(first.next_after), move |after| {
        let (stock, query) = (stock.clone(), Query { after, ..query.clone() });
        async move {
            after?;
            match stock.wait_for_movements(query, SEND_ID_EVERY).await {
                Ok(page) => Some((messages(&page), Some(page.next_after))),
                Err(gone @ StockError::MovementsGone) => {
                    let Problem { code, detail, .. } = gone.into();
                    let data = json!({"code": code.as_str(), "detail": detail}).to_string();
                    Some((vec![Event::default().event(code.as_str()).data(data)], None))
                }
                // The store has failed. The reader comes back with its last id.
                Err(_) => None,
            }
        }
    });
    stream::iter([messages(&first)]).chain(later).flat_map(stream::iter)
}

/// An empty page sends its id alone, so that a stream which breaks off before any movement resumes too.
fn messages(page: &MovementPage) -> Vec<Event> {
    match &page.items[..] {
        [] => vec![Event::default().id(page.next_after.to_string())],
        items => items.iter().map(|movement| stream_message(movement.id, movement)).collect(),
    }
}
