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
use utoipa_axum::routes;

use super::service::Locks;

/// The OpenAPI document lists the routes in this order.
pub fn routes(locks: Arc<Locks>) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(acquire::acquire_lock))
        .routes(routes!(release::release_lock))
        .routes(routes!(release::release_lock_by_post))
        .routes(routes!(renew::renew_lock))
        .routes(routes!(renew::keep_lock_alive))
        .routes(routes!(admin::evict_from_lock))
        .routes(routes!(admin::forget_sequence))
        .routes(routes!(view::get_lock))
        .routes(routes!(view::wait_for_lock))
        .routes(routes!(list::list_locks))
        .routes(routes!(list::list_waiters))
        .routes(routes!(list::count_locks))
        .routes(routes!(multi::acquire_locks))
        .routes(routes!(multi::renew_locks))
        .routes(routes!(multi::release_locks))
        .routes(routes!(pools::set_pool, pools::get_pool, pools::delete_pool))
        .routes(routes!(pools::acquire_from_pool))
        .routes(routes!(pools::list_pools))
        .routes(routes!(freezes::set_freeze, freezes::delete_freeze))
        .routes(routes!(freezes::list_freezes))
        .routes(routes!(events::list_events))
        .with_state(locks)
}
