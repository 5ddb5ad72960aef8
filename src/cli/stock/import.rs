use std::collections::HashMap;
use std::io::{IsTerminal, Read, stdin};
use std::path::PathBuf;

use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::cli::client::Client;
use crate::cli::failure::{Failure, USAGE};
use crate::cli::output::{Format, LiveLine, items, plural};
use crate::cli::values;
use crate::limits::{BULK_ITEMS, MAX_QUANTITY};
use crate::written::whole_number;

const LINE_FORM: &str = r#"each line is one object, such as {"sku":"mug","quantity":10}"#;

/// Set quantities and caps from JSON Lines
///
/// Each line has `sku`, `quantity` and, if wanted, `per_buyer`. The whole file is checked before
/// anything is written. SKUs that it does not name stay as they are.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock stock import stock.jsonl
  lockstock stock export --url http://old:5625 | lockstock stock import --url http://new:5625")]
pub struct Import {
    /// The file [default: stdin]
    file: Option<PathBuf>,
    /// Accept quantities below what is reserved
    #[arg(long)]
    allow_shortfall: bool,
    /// Check the file, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let unusable = |why| Failure::new(USAGE, format!("{why}; nothing was imported"));
        let lines = parse(&self.read().map_err(unusable)?).map_err(unusable)?;
        let key = client.send(client.request(Method::GET, &["whoami"])).await?;
        check_prefixes(&lines, &key["prefixes"]).map_err(unusable)?;
        let skus = plural(lines.len(), "SKU");
        if self.dry_run {
            return format.print(&json!({ "checked": lines.len() }), || format!("checked {skus}"));
        }
        let progress = LiveLine;
        for (index, batch) in lines.chunks(BULK_ITEMS).enumerate() {
            progress.show(&format!("imported {} of {skus}", index * BULK_ITEMS));
            let items: Vec<&Value> = batch.iter().map(|line| &line.item).collect();
            let fields = json!({ "items": items, "allow_shortfall": self.allow_shortfall });
            let request = client.request(Method::PUT, &["stock"]).json(&fields);
            client.change(request).await.map_err(|mut error| {
                let (first, last) = (batch[0].number, batch[batch.len() - 1].number);
                let before = plural(index * BULK_ITEMS, "SKU");
                error.detail = format!(
                    "at lines {first} to {last}, after importing {before}: {}",
                    error.detail
                );
                error
            })?;
        }
        drop(progress);
        format.print(&json!({ "imported": lines.len() }), || format!("imported {skus}"))
    }

    fn read(&self) -> Result<Vec<u8>, String> {
        match &self.file {
            Some(path) if path != "-" => {
                std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))
            }
            None if stdin().is_terminal() => Err("name a file, or pipe one in".into()),
            _ => {
                let mut bytes = Vec::new();
                stdin().read_to_end(&mut bytes).map(|_| bytes).map_err(|error| error.to_string())
            }
        }
    }
}

struct Line {
    number: usize,
    item: Value,
}

/// Numbers are kept as written: going through a float would round a fraction away.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<'a> {
    sku: String,
    #[serde(borrow)]
    quantity: &'a RawValue,
    #[serde(borrow)]
    per_buyer: Option<&'a RawValue>,
}

fn parse(bytes: &[u8]) -> Result<Vec<Line>, String> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    let mut lines = Vec::new();
    let mut line_of_sku = HashMap::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if malformed && line.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!("line {number} is not {}", encoding.name()));
        }
        if line.is_empty() {
            continue;
        }
        let item = parse_line(line).map_err(|why| format!("line {number}: {why}"))?;
        if let Some(earlier) = line_of_sku.insert(item["sku"].to_string(), number) {
            return Err(format!("line {number}: the SKU {} is on line {earlier} too", item["sku"]));
        }
        lines.push(Line { number, item });
    }
    // An export that failed at the other end of a pipe looks like this.
    if lines.is_empty() {
        return Err("the input is empty".into());
    }
    Ok(lines)
}

fn check_prefixes(lines: &[Line], prefixes: &Value) -> Result<(), String> {
    let is_foreign = |line: &&Line| {
        let sku = line.item["sku"].as_str().unwrap_or_default();
        !items(prefixes).iter().filter_map(Value::as_str).any(|prefix| sku.starts_with(prefix))
    };
    match lines.iter().find(is_foreign).filter(|_| !prefixes.is_null()) {
        Some(line) => {
            Err(format!("line {}: this API key has the prefixes {prefixes}", line.number))
        }
        None => Ok(()),
    }
}

fn parse_line(line: &str) -> Result<Value, String> {
    if !line.starts_with('{') {
        return Err(LINE_FORM.into());
    }
    let fields: Fields = serde_json::from_str(line).map_err(|error| {
        let why = error.to_string().replace(" at line 1 column", " at column");
        format!("{why}; {LINE_FORM}")
    })?;
    Ok(json!({
        "sku": values::name(&fields.sku).map_err(|why| format!("sku: {why}"))?,
        "quantity": count("quantity", fields.quantity)?,
        "per_buyer": fields.per_buyer.map(|cap| count("per_buyer", cap)).transpose()?,
    }))
}

fn count(field: &str, written: &RawValue) -> Result<u64, String> {
    let count = whole_number(written.get().trim_matches('"'), !written.get().starts_with('"'));
    let count = count.filter(|&count| count <= MAX_QUANTITY);
    count.ok_or_else(|| {
        format!("{field} is {written}; write a whole number from 0 to 10^15, in digits alone")
    })
}
