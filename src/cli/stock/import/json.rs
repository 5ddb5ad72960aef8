//! Reads JSON Lines, and a JSON array of the same objects.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::rows::{LineCounter, Rows};
use crate::limits::MAX_QUANTITY;
use crate::written::whole_number;

const FORM: &str = r#"each item is one object, such as {"sku":"mug","quantity":10}"#;

/// Values are kept as written: going through a float would round a fraction or a long SKU.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<'a> {
    #[serde(borrow)]
    sku: &'a RawValue,
    #[serde(borrow)]
    quantity: &'a RawValue,
    #[serde(borrow)]
    per_buyer: Option<&'a RawValue>,
}

pub fn read_lines(text: &str, rows: &mut Rows) {
    let mut lines = LineCounter::new(text);
    for item in text.split(['\r', '\n']).map(str::trim).filter(|item| !item.is_empty()) {
        read_item(item, lines.line_at(offset_in(text, item)), rows);
    }
}

pub fn read_array(text: &str, rows: &mut Rows) -> Result<(), String> {
    let items: Vec<&RawValue> =
        serde_json::from_str(text).map_err(|error| format!("the JSON array is broken: {error}"))?;
    let mut lines = LineCounter::new(text);
    for item in items.iter().map(|item| item.get()) {
        read_item(item, lines.line_at(offset_in(text, item)), rows);
    }
    Ok(())
}

fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn read_item(item: &str, line: usize, rows: &mut Rows) {
    if !item.starts_with('{') {
        return rows.refuse(line, FORM);
    }
    let fields: Fields = match serde_json::from_str(item) {
        Ok(fields) => fields,
        Err(error) => {
            // Its position counts from the item, and would mislead.
            let position = format!(" at line {} column {}", error.line(), error.column());
            let why = format!("{}; {FORM}", error.to_string().replace(&position, ""));
            // With its SKU known, that SKU's other rows are left out too.
            return match serde_json::from_str::<Value>(item).unwrap_or_default()["sku"].as_str() {
                Some(sku) => rows.add(line, sku, Err(why)),
                None => rows.refuse(line, why),
            };
        }
    };
    let cap = fields.per_buyer.map(|cap| count("per_buyer", cap)).transpose();
    let counts = count("quantity", fields.quantity).and_then(|quantity| Ok((quantity, cap?)));
    let sku = fields.sku.get();
    match serde_json::from_str::<String>(sku) {
        Ok(sku) => rows.add(line, &sku, counts),
        Err(_) if sku.parse::<f64>().is_ok() => rows.add(line, sku, counts),
        Err(_) => rows.refuse(line, format!("sku is {sku}; write it as text or a number")),
    }
}

fn count(field: &str, written: &RawValue) -> Result<u64, String> {
    let count = whole_number(written.get().trim_matches('"'), !written.get().starts_with('"'));
    count.filter(|&count| count <= MAX_QUANTITY).ok_or_else(|| {
        format!("{field} is {written}; write a whole number from 0 to 10^15, in digits alone")
    })
}
