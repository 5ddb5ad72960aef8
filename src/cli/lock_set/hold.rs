//! One hold, and the holds of the `run` commands that enclose this one.

use std::{collections::BTreeMap, env, time::Duration};

use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{HoldsLeft, Mode};
use crate::cli::client::{Client, Error, given};
use crate::cli::values;

/// The variable in which `run` tells nested commands what it holds: JSON, from name to token.
pub const HELD_VARIABLE: &str = "LOCKSTOCK_HELD";

/// What the enclosing `run` commands hold.
pub fn enclosing_holds() -> BTreeMap<String, String> {
    env::var(HELD_VARIABLE)
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

/// A hold, or the place in the queue that leads to one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hold {
    pub name: String,
    pub token: String,
    pub mode: Mode,
    pub is_pool: bool,
    /// The lease that each request asks for.
    pub ttl: Duration,
    /// Known once granted. It keeps a delayed request off a later hold of the same token.
    pub fence: Option<u64>,
    /// Whether the token held the lock before this command.
    pub is_reentry: bool,
    /// False if the hold or place belongs to another command with the same token.
    pub must_release: bool,
    /// For the event of its release.
    pub note: Option<String>,
}

impl Hold {
    pub fn acquire(&self, client: &Client, mut fields: Value) -> RequestBuilder {
        fields["ttl"] = values::duration_field(self.ttl).into();
        let path: &[&str] =
            if self.is_pool { &["pools", &self.name, "acquire"] } else { &["locks", &self.name] };
        client.request(Method::POST, path).header("Lock-Token", &self.token).json(&fields)
    }

    /// Without `ttl`, the lease is the one that the hold was acquired with.
    pub fn renew(&self, client: &Client, ttl: Option<Duration>) -> RequestBuilder {
        self.act(client, "renew", json!({ "ttl": ttl.map(values::duration_field) }))
    }

    pub fn view(&self, client: &Client) -> RequestBuilder {
        client.request(Method::GET, &["locks", &self.name]).header("Lock-Token", &self.token)
    }

    pub async fn release(&self, client: &Client) -> Result<HoldsLeft, Error> {
        client
            .change(self.act(client, "release", json!({ "mode": self.mode, "note": self.note })))
            .await
    }

    fn act(&self, client: &Client, action: &str, mut fields: Value) -> RequestBuilder {
        fields["fence"] = self.fence.into();
        let request = client.request(Method::POST, &["locks", &self.name, action]);
        request.header("Lock-Token", &self.token).json(&given(fields))
    }
}
