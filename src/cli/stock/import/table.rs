//! Reads CSV as shops and spreadsheets write it. A cell that could mean two things is never guessed.

use csv::StringRecord;

use super::columns::{Choice, Columns};
use super::quotes;
use super::rows::{LineCounter, Rows};
use crate::cli::spreadsheet;
use crate::limits::MAX_QUANTITY;

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
/// The header is looked for in so many rows, since a title may stand above it.
const HEADER_WITHIN: usize = 50;

/// A record, the text that it was read from, and the line on which that starts.
struct Written<'a> {
    record: StringRecord,
    text: &'a str,
    line: usize,
}

pub fn read(text: &str, choice: &Choice, rows: &mut Rows) -> Result<(), String> {
    let (delimiter, rows_above, header) = find_header(text, choice)?;
    let columns = choice.find(&cells(&header), &mut rows.remarks)?;
    let body = |has_quoting| written(text, delimiter, has_quoting).skip(rows_above + 1);
    let delimiter = char::from(delimiter);
    // Marketplaces write tabs and no quoting. One stray quote shows that, if each line is then a whole row
    // whose SKU is not in quotes.
    let has_whole_lines = |it: Written| {
        quotes::split_plainly(it.text, delimiter)
            .all(|line| line.len() == header.len() && !line[columns.sku].starts_with('"'))
    };
    let is_unquoted = delimiter == '\t'
        && body(true).any(|it| quotes::first_stray(it.text, delimiter).is_some())
        && body(true).all(has_whole_lines)
        && written(text, b'\t', true).take(rows_above + 1).all(|it| !it.text.contains('"'));
    for Written { record, text, line } in body(!is_unquoted) {
        let stray = quotes::first_stray(text, delimiter).filter(|_| !is_unquoted);
        let lines = Vec::from_iter(quotes::split_plainly(text, delimiter));
        if lines.len() > 1
            && (stray.is_some() || are_rows(&lines, &columns, header.len(), delimiter))
        {
            return Err(format!(
                "line {line} opens a quote that takes in the rows after it: remove that quote, or put its \
                 cell in quotes and double the quotes inside"
            ));
        }
        let has_joined_cells = record.len() < header.len()
            && matches!(&lines[..], [only] if only.len() == header.len());
        if has_joined_cells
            || stray.is_some_and(|cell| cell == columns.sku || cell == columns.quantity)
        {
            let why = "a quote may or may not be part of its cell; put the cell in quotes, and double those inside";
            rows.add(
                line,
                spreadsheet::unescape(cells(&record).get(columns.sku).unwrap_or(&"?")),
                Err(why.into()),
            );
        } else {
            read_row(&cells(&record), &columns, header.len(), line, rows);
        }
    }
    Ok(())
}

/// Whether the lines of one record could as well be rows of their own, which two stray quotes have joined.
fn are_rows(lines: &[Vec<&str>], columns: &Columns, width: usize, delimiter: char) -> bool {
    let is_row = |line: &Vec<&str>| {
        let (Some(sku), Some(quantity)) = (line.get(columns.sku), line.get(columns.quantity))
        else {
            return false;
        };
        let quantity = quantity.trim_matches('"').to_lowercase();
        let is_number = quantity.chars().all(|it| it.is_ascii_digit() || "+-., ".contains(it));
        if line.len() != width {
            return is_number && !quantity.is_empty() && !sku.ends_with('"');
        }
        // A description has commas, but no tabs.
        is_number || matches!(&*quantity, "n/a" | "not stocked") || delimiter == '\t'
    };
    lines.iter().filter(|line| is_row(line)).count() > 1
}

fn reader(text: &str, delimiter: u8, has_quoting: bool) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(has_quoting);
    builder.from_reader(text.as_bytes())
}

fn written(text: &str, delimiter: u8, has_quoting: bool) -> impl Iterator<Item = Written<'_>> {
    let (mut reader, mut lines) = (reader(text, delimiter, has_quoting), LineCounter::new(text));
    std::iter::from_fn(move || {
        let (start, mut record) = (reader.position().byte() as usize, StringRecord::new());
        reader.read_record(&mut record).expect("any text is some CSV").then_some(())?;
        // The reader's span for a record includes the line ends before it.
        let end = reader.position().byte() as usize;
        let text = text[start..end].trim_start_matches(['\r', '\n']);
        Some(Written { record, text, line: lines.line_at(end - text.len()) })
    })
}

fn cells(record: &StringRecord) -> Vec<&str> {
    record.iter().map(spreadsheet::unpadded).collect()
}

/// The delimiter and the row that name the most of the needed columns, and how many rows lie above.
fn find_header(text: &str, choice: &Choice) -> Result<(u8, usize, StringRecord), String> {
    let tries = DELIMITERS.into_iter().flat_map(|delimiter| {
        let rows =
            written(text, delimiter, true).take(HEADER_WITHIN).map(|it| it.record).enumerate();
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
