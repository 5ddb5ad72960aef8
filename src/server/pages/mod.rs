//! What a browser is served: the dashboard and Swagger UI. All of it is compiled in.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

use crate::http::{Code, Problem};

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// Nothing inline and nothing from elsewhere. Trusted Types make the browser refuse text as markup.
const DASHBOARD_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";
/// Swagger UI styles elements inline and draws icons from `data:` addresses.
const DOCS_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn routes(document: String) -> Router {
    let document = Bytes::from(document);
    let dashboard = include_str!("dashboard/index.html");
    Router::new()
        .route("/", get(async move || file(HTML, DASHBOARD_POLICY, dashboard)))
        .route("/assets/{file}", get(dashboard_file))
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], document)))
        .route("/docs", get(async || file(HTML, DOCS_POLICY, include_str!("docs.html"))))
        .route("/docs/", get(async || Redirect::permanent("../docs")))
        .route("/docs/{file}", get(docs_file))
}

async fn dashboard_file(name: Result<Path<String>, PathRejection>) -> Result<Response, Problem> {
    let (kind, content) = match name.map_err(|_| no_file())?.as_str() {
        "api.js" => (SCRIPT, include_str!("dashboard/api.js")),
        "evict.js" => (SCRIPT, include_str!("dashboard/evict.js")),
        "history.js" => (SCRIPT, include_str!("dashboard/history.js")),
        "locks.js" => (SCRIPT, include_str!("dashboard/locks.js")),
        "main.js" => (SCRIPT, include_str!("dashboard/main.js")),
        "stock.js" => (SCRIPT, include_str!("dashboard/stock.js")),
        "view.js" => (SCRIPT, include_str!("dashboard/view.js")),
        "page.css" => (STYLE, include_str!("dashboard/page.css")),
        "panels.css" => (STYLE, include_str!("dashboard/panels.css")),
        "icon.svg" => ("image/svg+xml", include_str!("dashboard/icon.svg")),
        _ => return Err(no_file()),
    };
    Ok(file(kind, DASHBOARD_POLICY, content))
}

async fn docs_file(name: Result<Path<String>, PathRejection>) -> Result<Response, Problem> {
    let Path(name) = name.map_err(|_| no_file())?;
    if name == "start.js" {
        return Ok(file(SCRIPT, DOCS_POLICY, include_str!("docs.js")));
    }
    let found =
        utoipa_swagger_ui::serve(&name, Arc::default()).ok().flatten().ok_or_else(no_file)?;
    Ok(file(&found.content_type, DOCS_POLICY, found.bytes))
}

fn file(kind: &str, policy: &str, content: impl Into<Body>) -> Response {
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, policy),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, content.into()).into_response()
}

fn no_file() -> Problem {
    Problem::new(
        Code::NotFound,
        "There is no such file. The dashboard is at / and the API's description at /docs.",
    )
}
