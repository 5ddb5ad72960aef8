//! One hold, and the holds of the `run` commands that enclose this one.

use std::{collections::BTreeMap, env};

use reqwest::{Method, RequestBuilder};

use crate::cli::client::Client;

/// The variable in which `run` tells nested commands what it holds: JSON, from name to token.
pub const HELD_VARIABLE: &str = "LOCKSTOCK_HELD";

/// What the enclosing `run` commands hold.
pub fn enclosing_holds() -> BTreeMap<String, String> {
    env::var(HELD_VARIABLE)
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

#[derive(Clone)]
pub struct Hold {
    pub name: String,
    pub token: String,
    /// False if the hold or place belongs to another command with the same token.
    pub must_release: bool,
}

impl Hold {
    pub fn request(&self, client: &Client, method: Method, action: Option<&str>) -> RequestBuilder {
        let path: Vec<&str> = ["locks", &self.name].into_iter().chain(action).collect();
        client.request(method, &path).header("Lock-Token", &self.token)
    }
}
