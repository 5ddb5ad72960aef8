//! Reads CSV as shops and spreadsheets write it. A cell that could mean two things is never guessed.

use csv::StringRecord;

use super::columns::{Choice, Columns};
use super::rows::{LineCounter, Rows};
use crate::cli::spreadsheet;
use crate::limits::MAX_QUANTITY;

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
/// The header is looked for in so many rows, since a title may stand above it.
const HEADER_WITHIN: usize = 50;

pub fn read(text: &str, choice: &Choice, rows: &mut Rows) -> Result<(), String> {
    let (delimiter, rows_above, header) = find_header(text, choice)?;
    let columns = choice.find(&cells(&header), &mut rows.remarks)?;
    let (mut records, mut lines) = (records(text, delimiter), LineCounter::new(text));
    records.nth(rows_above);
    while let Some(record) = records.next() {
        // The reader's span for a record includes the line ends before it.
        let end = records.reader().position().byte() as usize;
        let start = record
            .as_ref()
            .ok()
            .and_then(StringRecord::position)
            .map_or(end, |at| at.byte() as usize);
        let written = text[start..end].trim_start_matches(['\r', '\n']);
        let line = lines.line_at(end - written.len());
        // Such a quote has swallowed the rows after it.
        if written.trim_end().contains(['\r', '\n']) && written.matches('"').count() % 2 == 1 {
            return Err(format!("line {line} opens a quote that is not closed"));
        }
        let record = record.map_err(|error| error.to_string())?;
        read_row(&cells(&record), &columns, header.len(), line, rows);
    }
    Ok(())
}

fn records(text: &str, delimiter: u8) -> csv::StringRecordsIntoIter<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder.from_reader(text.as_bytes()).into_records()
}

fn cells(record: &StringRecord) -> Vec<&str> {
    record.iter().map(spreadsheet::unpadded).collect()
}

/// The delimiter and the row that name the most of the needed columns, and how many rows lie above.
fn find_header(text: &str, choice: &Choice) -> Result<(u8, usize, StringRecord), String> {
    let tries = DELIMITERS.into_iter().flat_map(|delimiter| {
        let rows = records(text, delimiter).take(HEADER_WITHIN).flatten().enumerate();
        rows.map(move |(index, row)| (delimiter, index, row))
    });
    let named = |row: &StringRecord| choice.count_named(&cells(row));
    let best = tries.min_by_key(|(_, index, row)| (2 - named(row), *index));
    best.filter(|(_, _, row)| named(row) > 0).ok_or_else(|| {
        "found no header with a sku and a quantity column. Give CSV with such a header, not a \
         workbook; or name the columns with --sku-column and --quantity-column"
            .into()
    })
}

fn read_row(cells: &[&str], columns: &Columns, header_cells: usize, line: usize, rows: &mut Rows) {
    let cell = |at: usize| cells.get(at).copied().unwrap_or_default();
    let Some(last) = cells.iter().rposition(|cell| !cell.is_empty()) else { return };
    let (written_sku, quantity) = (cell(columns.sku), cell(columns.quantity));
    let sku = spreadsheet::unescape(written_sku);
    let cap = columns.per_buyer.map(cell).filter(|cap| !cap.is_empty());
    if sku.is_empty() {
        rows.refuse(line, "the SKU is empty");
    } else if let Some(why) = spreadsheet::is_no_sku(written_sku) {
        rows.refuse(line, format!("{sku:?} {why}; if it is a SKU, write '{sku}"));
    } else if last >= columns.width
        || cells.len() > header_cells && last > columns.quantity.max(columns.sku)
    {
        let why = "the row has more cells than the header; does a cell need quotes?";
        rows.add(line, sku, Err(why.into()));
    } else if quantity.is_empty() {
        rows.add(line, sku, Err("the quantity is empty; write 0 if there are none".into()));
    } else if quantity.eq_ignore_ascii_case("not stocked") {
        // Such a row has no units, so the SKU's other rows still add up.
        rows.refuse(
            line,
            format!("{sku:?}: the quantity is {quantity:?}; write 0, or drop the row"),
        );
    } else {
        let cap = cap.map(|cap| count("per_buyer", cap)).transpose();
        rows.add(line, sku, count("the quantity", quantity).and_then(|it| Ok((it, cap?))));
    }
}

fn count(what: &str, cell: &str) -> Result<u64, String> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_mark = |it: char| matches!(it, '.' | ',' | '\'') || it.is_whitespace();
    let number = spreadsheet::unescape(cell);
    let unsigned = number.trim_start_matches(['+', '-', '\u{2212}']);
    let (whole, fraction) = unsigned.split_once(['.', ',']).unwrap_or((unsigned, "0"));
    let why = if !unsigned.split(is_mark).all(is_digits) {
        "is not a number; write it in digits"
    } else if unsigned.len() != number.strip_prefix('+').unwrap_or(number).len() {
        "is below 0; write 0 if there are none"
    } else if !is_digits(whole) || !is_digits(fraction) || (fraction.len() == 3 && whole.len() <= 3)
    {
        "has a separator that could mark thousands or a fraction; write it in digits alone"
    } else if fraction.bytes().any(|digit| digit != b'0') {
        "is a fraction; write a whole number"
    } else {
        let count = whole.parse().ok().filter(|&count| count <= MAX_QUANTITY);
        return count.ok_or_else(|| format!("{what} {cell:?} is over 10^15"));
    };
    Err(format!("{what} {cell:?} {why}"))
}
