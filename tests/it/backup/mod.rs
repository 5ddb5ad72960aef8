//! `lockstock backup` and `lockstock restore`.

mod faults;
mod moves;
mod refusals;
mod site;

use futures_util::future::join_all;
use tempfile::TempDir;

use crate::support::*;
use site::{Kind, Site, Store};

/// Enough SKUs that a backup or a restore is seen while it runs.
const MANY: usize = 20_000;

async fn add_skus(service: &Client, count: usize) {
    for start in (0..count).step_by(1000) {
        let item = |n| json!({"sku": format!("filler-{n}"), "quantity": n});
        let items = json!({"items": Vec::from_iter((start..start + 1000).map(item))});
        service.put("/stock").json(items).await.ok();
    }
}

async fn until_status(service: &Client, route: &str, status: u16) {
    let what = format!("{route} is {status}");
    eventually(&what, async || service.get(route).await.status == status).await;
}
