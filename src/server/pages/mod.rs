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

/// Swagger UI styles elements inline and draws icons from `data:` addresses.
const DOCS_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn routes(document: String) -> Router {
    let document = Bytes::from(document);
    Router::new()
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], document)))
        .route("/docs", get(async || file(HTML, DOCS_POLICY, include_str!("docs.html"))))
        .route("/docs/", get(async || Redirect::permanent("../docs")))
        .route("/docs/{file}", get(docs_file))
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
