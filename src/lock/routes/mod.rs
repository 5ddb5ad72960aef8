//! The lock routes. They read HTTP and write HTTP, and leave the rest to the service.

mod acquire;
mod acquire_fields;
mod admin;
mod common;
mod events;
mod freezes;
mod list;
mod multi;
mod pools;
mod problems;
mod release;
mod renew;
mod view;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;

use super::service::Locks;

/// The OpenAPI document lists the routes in this order.
pub fn routes(locks: Arc<Locks>) -> OpenApiRouter {
    acquire::routes()
        .merge(release::routes())
        .merge(renew::routes())
        .merge(admin::routes())
        .merge(view::routes())
        .merge(list::routes())
        .merge(multi::routes())
        .merge(pools::routes())
        .merge(freezes::routes())
        .merge(events::routes())
        .with_state(locks)
}
