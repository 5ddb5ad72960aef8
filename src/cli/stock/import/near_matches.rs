//! Finds the SKUs of a file that the store lacks, and those of them that are probably a misspelling of one that it has.
//!
//! Importing such a row would make a twin, and leave the real SKU on sale with its old count.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use super::rows::{Row, Rows};
use crate::api::{StockPage, StockView};
use crate::cli::client::{Client, query_pairs};
use crate::cli::failure::Failure;
use crate::cli::output::{LiveLine, plural};
use crate::limits::BASKET_LINES;

/// So many bytes of SKUs stay under the 8 KiB that common proxies allow a URL, even if all are escaped.
const QUERY_BYTES: usize = 2000;

/// What is left of a SKU without all that spreadsheets and typists change.
pub fn essence(sku: &str) -> String {
    let is_invisible =
        |it: &char| matches!(it, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    let plain_dash = |it| if matches!(it, '\u{2010}'..='\u{2015}' | '\u{2212}') { '-' } else { it };
    let text =
        String::from_iter(sku.nfkc().filter(|it| !is_invisible(it)).map(plain_dash)).to_lowercase();
    let text = Vec::from_iter(text.trim_start_matches('\'').trim_matches('"').split_whitespace())
        .join(" ");
    let is_number = text.chars().all(|it| it.is_ascii_digit() || it == '.');
    match text.parse::<f64>() {
        Ok(_) if is_number && text.contains('.') => {
            text.trim_matches('0').trim_end_matches('.').into()
        }
        Ok(_) if is_number => text.trim_start_matches('0').into(),
        _ => text,
    }
}

/// Makes bad rows of the near matches, or with `allow_similar` only remarks on them. Returns how many good rows are new.
/// The rows must be sorted by SKU.
pub async fn check(
    client: &Client,
    rows: &mut Rows,
    allow_similar: bool,
) -> Result<usize, Failure> {
    if exist_all(client, &rows.good).await? {
        return Ok(0);
    }
    // No index finds a SKU by its essence, so the store's whole list is read.
    let mut twins: HashMap<_, _> = rows.good.iter().map(|row| (essence(&row.sku), None)).collect();
    let (mut is_new, mut compared, progress) = (vec![true; rows.good.len()], 0, LiveLine);
    let compare = |views: Vec<StockView>| {
        compared += views.len();
        progress.show(&format!("compared the file with {}", plural(compared, "SKU")));
        for StockView { sku, .. } in views {
            if let Ok(at) = rows.good.binary_search_by(|row| (*row.sku).cmp(&sku)) {
                is_new[at] = false;
            }
            twins.entry(essence(&sku)).and_modify(|twin| *twin = Some(sku));
        }
        Ok(())
    };
    client.pages(&["stock"], json!({}), None, compare).await?;

    let mut new_skus = 0;
    for (row, is_new) in std::mem::take(&mut rows.good).into_iter().zip(is_new) {
        if is_new && let Some(twin) = &twins[&essence(&row.sku)] {
            let what = format!("{:?} is new, but the store has {twin:?}", row.sku);
            if !allow_similar {
                rows.refuse(
                    row.line,
                    format!("{what}; write it so, or give --allow-similar to have both"),
                );
                continue;
            }
            rows.remarks.push(format!("line {}: {what}", row.line));
        }
        new_skus += usize::from(is_new);
        rows.good.push(row);
    }
    Ok(new_skus)
}

async fn exist_all(client: &Client, rows: &[Row]) -> Result<bool, Failure> {
    let longest = rows.iter().map(|row| row.sku.len()).max().unwrap_or(1);
    for batch in rows.chunks((QUERY_BYTES / longest).min(BASKET_LINES)) {
        let query = json!({ "sku": Vec::from_iter(batch.iter().map(|row| &row.sku)) });
        let page: StockPage = client
            .send(client.request(Method::GET, &["stock"]).query(&query_pairs(&query)))
            .await?;
        if page.items.len() < batch.len() {
            return Ok(false);
        }
    }
    Ok(true)
}
