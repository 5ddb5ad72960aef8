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
use include_dir::{Dir, include_dir};

use crate::http::{Code, Problem};

const HTML: &str = "text/html; charset=utf-8";

/// Nothing inline and nothing from elsewhere. Trusted Types make the browser refuse text as markup.
const DASHBOARD_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";
/// Swagger UI styles elements inline and draws icons from `data:` addresses.
const DOCS_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

static DASHBOARD: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/server/pages/dashboard");
static DOCS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/server/pages/docs");

pub fn routes(document: String) -> Router {
    let document = Bytes::from(document);
    let dashboard = include_str!("dashboard/index.html");
    Router::new()
        .route("/", get(async move || file(HTML, DASHBOARD_POLICY, dashboard)))
        .route("/assets/{*file}", get(dashboard_file))
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], document)))
        .route("/docs", get(async || file(HTML, DOCS_POLICY, include_str!("docs/index.html"))))
        .route("/docs/", get(async || to_docs()))
        .route("/docs/{file}", get(docs_file))
}

async fn dashboard_file(name: Result<Path<String>, PathRejection>) -> Result<Response, Problem> {
    asset(&DASHBOARD, &name.map_err(|_| no_file())?, DASHBOARD_POLICY).ok_or_else(no_file)
}

async fn docs_file(name: Result<Path<String>, PathRejection>) -> Result<Response, Problem> {
    let Path(name) = name.map_err(|_| no_file())?;
    let found = match name.as_str() {
        "index.html" => Some(to_docs().into_response()),
        // The rest of Swagger UI's package is its demonstration page.
        "swagger-ui-bundle.js" | "swagger-ui.css" => {
            utoipa_swagger_ui::serve(&name, Arc::default())
                .ok()
                .flatten()
                .map(|found| file(&found.content_type, DOCS_POLICY, found.bytes))
        }
        _ => asset(&DOCS, &name, DOCS_POLICY),
    };
    found.ok_or_else(no_file)
}

/// Relative, like every address in the pages, so that it holds under a proxy's sub-path.
fn to_docs() -> Redirect {
    Redirect::permanent("../docs")
}

fn asset(folder: &'static Dir, name: &str, policy: &str) -> Option<Response> {
    let kind = match name.rsplit_once('.')?.1 {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some(file(kind, policy, folder.get_file(name)?.contents()))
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
