//! `/latches`.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Latches;
use super::service::{Latch, LatchError};
use crate::api::{LatchList, LatchView};
use crate::http::{
    Fields, Input, Integer, KeyHeader, Named, NoFields, Page, PageFields, Problem, Text, Ttl, Wait,
    Warned, idempotency_mismatch, path_name, problem,
};
use crate::limits::{DEFAULT_TIMEOUT_MS, MAX_LATCH_COUNT};
use crate::store::Success;

const DEFAULT_TTL_MS: u64 = 60 * 60 * 1000;

pub fn routes() -> OpenApiRouter<Arc<Latches>> {
    OpenApiRouter::new()
        .routes(routes!(create_latch, get_latch, delete_latch))
        .routes(routes!(list_latches))
        .routes(routes!(count_down_latch))
        .routes(routes!(wait_for_latch))
}

fn view(name: &str, latch: Latch) -> Json<LatchView> {
    let (remaining, ttl_ms) = (latch.remaining, latch.ttl_ms());
    Json(LatchView { name: name.into(), remaining, open: remaining == 0, ttl_ms })
}

/// The one place where a latch's errors become problems.
fn problem_of(name: &str) -> impl Fn(LatchError) -> Problem {
    move |error| match error {
        LatchError::UnknownLatch => problem!(
            UnknownLatch,
            "There is no latch {name:?}: it was never made, was deleted, or ran out. Create \
                 it with PUT /latches/{{name}}."
        ),
        LatchError::Exists => problem!(
            LatchExists,
            "{name:?} exists, open or with another count: delete it, or use a new name."
        ),
        LatchError::Closed(latch) => problem!(
            LatchClosed,
            "{name:?} is still closed, with {} to go. Wait again.",
            latch.remaining
        )
        .with("latch", view(name, latch).0),
        LatchError::IdempotencyMismatch => idempotency_mismatch(),
        LatchError::Store(error) => error.into(),
    }
}

path_name!(NamePath, name = "shards");

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"count": 8}))]
struct CreateLatchRequest {
    #[schema(value_type = u32, minimum = 1, maximum = 10000)]
    count: Integer<1, MAX_LATCH_COUNT>,
    /// Until it disappears: 100ms to 30d, 1h if omitted.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
}

impl Fields for CreateLatchRequest {}

/// Create a latch
#[utoipa::path(
    put, path = "/latches/{name}", tag = "Latches", request_body = CreateLatchRequest,
    params(NamePath, KeyHeader),
    responses(
        (status = 200, description = "It exists, closed and with this count, and is unchanged.", body = LatchView),
        (status = 201, description = "Created.", body = LatchView),
        (status = 409, description = "`latch_exists`"),
    )
)]
async fn create_latch(
    State(latches): State<Arc<Latches>>,
    Named(name, input): Named<CreateLatchRequest>,
) -> Result<Warned<Success<(StatusCode, Json<LatchView>)>>, Problem> {
    let (count, ttl_ms) = (input.fields.count.0, Ttl::ms_or(input.fields.ttl, DEFAULT_TTL_MS));
    let key = input.idempotency([&name, ""], (count, ttl_ms), latches.idempotency_window)?;
    let created = latches.create(&name, count, ttl_ms, key).await.map_err(problem_of(&name))?;
    Ok(input.warnings().name("name", &name).attach(created.map(|latch| {
        (if latch.is_new { StatusCode::CREATED } else { StatusCode::OK }, view(&name, latch))
    })))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"party": "shard-1"}))]
struct CountDownRequest {
    /// Each party counts once, so that a job which runs again is harmless.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    party: Option<Text>,
}

impl Fields for CountDownRequest {}

/// Count a latch down
#[utoipa::path(
    post, path = "/latches/{name}/count-down", tag = "Latches",
    request_body = Option<CountDownRequest>, params(NamePath, KeyHeader),
    responses(
        (status = 200, description = "Counted; never below zero.", body = LatchView),
        (status = 404, description = "`unknown_latch`"),
    )
)]
async fn count_down_latch(
    State(latches): State<Arc<Latches>>,
    Named(name, input): Named<CountDownRequest>,
) -> Result<Warned<Success<Json<LatchView>>>, Problem> {
    let party = input.fields.party.as_ref().map(|party| party.0.as_str());
    let key = input.idempotency([&name, ""], party.unwrap_or(""), latches.idempotency_window)?;
    let counted = latches.count_down(&name, party, key).await.map_err(problem_of(&name))?;
    let warnings = input.warnings().label("party", &input.fields.party);
    Ok(warnings.attach(counted.map(|latch| view(&name, latch))))
}

/// Read a latch
#[utoipa::path(
    get, path = "/latches/{name}", tag = "Latches", params(NamePath),
    responses(
        (status = 200, description = "The latch.", body = LatchView),
        (status = 404, description = "`unknown_latch`"),
    )
)]
async fn get_latch(
    State(latches): State<Arc<Latches>>,
    Named(name, _): Named<NoFields>,
) -> Result<Json<LatchView>, Problem> {
    Ok(view(&name, latches.get(&name).await.map_err(problem_of(&name))?))
}

/// List latches
#[utoipa::path(
    get, path = "/latches", tag = "Latches", params(PageFields),
    responses((status = 200, description = "Open and closed latches, by name.", body = LatchList))
)]
async fn list_latches(
    State(latches): State<Arc<Latches>>,
    input: Input<PageFields>,
) -> Result<Json<LatchList>, Problem> {
    let page = Page::new(&input.fields, &input.caller);
    let mut listed =
        latches.pacer.scan(input.caller.actor()).once(latches.list(page.range())).await?;
    let next_cursor = page.cut(&mut listed, |entry| &entry.name);
    let items = listed.into_iter().filter_map(|entry| Some(view(&entry.name, entry.latch?).0));
    Ok(Json(LatchList { items: items.collect(), next_cursor }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct WaitFields {
    /// Up to 24h; 30s if omitted.
    #[param(value_type = Option<String>)]
    timeout: Option<Wait>,
}

impl Fields for WaitFields {}

/// Wait for a latch to open
#[utoipa::path(
    get, path = "/latches/{name}/wait", tag = "Latches", params(NamePath, WaitFields),
    responses(
        (status = 200, description = "It is open.", body = LatchView),
        (status = 404, description = "`unknown_latch`: it is absent, or went meanwhile."),
        (status = 409, description = "`latch_closed`: the time ran out."),
    )
)]
async fn wait_for_latch(
    State(latches): State<Arc<Latches>>,
    Named(name, input): Named<WaitFields>,
) -> Result<Json<LatchView>, Problem> {
    let wait = Duration::from_millis(Wait::ms_or(input.fields.timeout, DEFAULT_TIMEOUT_MS));
    let caller = input.into_caller();
    let opened = latches.lifecycle.as_wait(&caller, latches.clone().wait(&name, wait)).await?;
    Ok(view(&name, opened.map_err(problem_of(&name))?))
}

/// Delete a latch
#[utoipa::path(
    delete, path = "/latches/{name}", tag = "Latches", params(NamePath, KeyHeader),
    responses((status = 204, description = "It is gone, or was already."))
)]
async fn delete_latch(
    State(latches): State<Arc<Latches>>,
    Named(name, input): Named<NoFields>,
) -> Result<Success<StatusCode>, Problem> {
    let key = input.idempotency([&name, ""], (), latches.idempotency_window)?;
    Ok(latches
        .remove(&name, key)
        .await
        .map_err(problem_of(&name))?
        .map(|()| StatusCode::NO_CONTENT))
}
