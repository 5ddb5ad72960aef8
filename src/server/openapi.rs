//! The OpenAPI document: what the handlers declare, and what holds for all of them.

use utoipa::openapi::{Info, OpenApi, Paths};

pub fn outline() -> OpenApi {
    OpenApi::new(Info::new("Lockstock", env!("CARGO_PKG_VERSION")), Paths::new())
}

pub fn publish(document: OpenApi) -> String {
    document.to_pretty_json().expect("the document is plain data")
}
