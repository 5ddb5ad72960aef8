//! Puts the routes of all features behind the gate.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::{Method, Uri};
use axum::response::Response;
use axum::routing::Route;
use futures_util::future::{Either, OptionFuture};
use hyper::body::Incoming;
use tower::layer::layer_fn;
use tower::{Layer, Service, service_fn};
use tower_http::cors::{AllowHeaders, AllowOrigin, Any, Cors, CorsLayer};
use utoipa_axum::router::OpenApiRouter;

use super::access::Access;
use super::gate::Gate;
use super::options::Options;
use super::request_log::Peer;
use super::{halt, openapi, pages, status};
use crate::http::{Lifecycle, Problem, problem};
use crate::store::Stores;
use crate::{latch, lock, stock};

pub struct App {
    access: Arc<Access>,
    router: Router,
    /// The same routes, for requests from a `--cors-origin`. No other request pays for CORS.
    cross_origin: Cors<Router>,
}

impl App {
    pub fn new(
        options: &Options,
        stores: &Stores,
        lifecycle: &Lifecycle,
        access: Arc<Access>,
    ) -> Self {
        let window = options.idempotency_window;
        let locks =
            lock::Locks::start(stores, lifecycle, window, options.max_waiters_per_lock.get());
        let (api, document) = OpenApiRouter::with_openapi(openapi::outline())
            .merge(lock::routes(locks.clone()))
            .merge(stock::routes(stores, lifecycle, locks.clone(), options.retention()))
            .merge(latch::routes(stores, lifecycle, window))
            .merge(halt::routes(stores, locks.clone()))
            .merge(status::routes(stores, lifecycle, locks))
            .split_for_parts();

        let gate = Arc::new(Gate::new(
            access.clone(),
            stores.pacer.clone(),
            document.paths.paths.keys().map(String::as_str),
        ));
        let router = api
            .merge(pages::routes(openapi::publish(&document)))
            .fallback(no_route)
            .method_not_allowed_fallback(wrong_method)
            .layer(layer_fn(move |mut route: Route| {
                let gate = gate.clone();
                service_fn(move |request: Request| gate.pass(request, &mut route))
            }))
            // Builds each handler's service once, not for every request.
            .with_state(());

        let cors = CorsLayer::new()
            .allow_origin(AllowOrigin::list(options.cors_origin.clone()))
            .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(Any)
            .max_age(Duration::from_secs(600));
        Self { access, cross_origin: cors.layer(router.clone()), router }
    }

    pub fn answer(
        &self,
        mut request: Request<Incoming>,
        peer: SocketAddr,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        request.extensions_mut().insert(Peer(peer));
        let fetch = self.access.fetch_for(request.headers());
        let is_cross_origin = self.access.is_from_cors_origin(request.headers());
        if fetch.is_none() && !is_cross_origin {
            return Either::Right(self.router.clone().call(request));
        }
        let (mut cross_origin, mut router) = (self.cross_origin.clone(), self.router.clone());
        Either::Left(Box::pin(async move {
            OptionFuture::from(fetch).await;
            if is_cross_origin {
                cross_origin.call(request).await
            } else {
                router.call(request).await
            }
        }))
    }
}

async fn no_route(uri: Uri) -> Problem {
    const TAKE_A_NAME: [&str; 6] =
        ["locks", "stock", "latches", "pools", "freezes", "reservations"];
    let path = uri.path();
    let after_kind = path.strip_prefix('/').and_then(|path| path.split_once('/'));
    let name = after_kind.filter(|(kind, _)| TAKE_A_NAME.contains(kind)).map(|(_, rest)| rest);
    let advice = match name {
        _ if path.starts_with("//") => "It starts with `//`: does the base URL end with a `/`? ",
        Some("") => "The name in it is empty: is a variable unset? For a list, drop the last `/`. ",
        Some(name) if name.starts_with('/') => "The name in it is empty: is a variable unset? ",
        _ if path.ends_with('/') => "It ends with a `/`: drop that, or is a variable unset? ",
        _ if path.contains("//") => "It has two `/` in a row: drop one, or is a variable unset? ",
        Some(_) => "Check its last part, and if a name contains `/`, write that as `%2F`. ",
        None => "",
    };
    problem!(NotFound, "No route has the path {path}. {advice}The routes are listed at /docs.")
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    problem!(
        MethodNotAllowed,
        "{} does not take {method}. The Allow header lists the methods that it takes.",
        uri.path()
    )
}
