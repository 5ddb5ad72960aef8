//! Finds the SKU and the quantity among the headings of a table.

/// Ours comes first in each list. The others are those of Shopify, WooCommerce and Magento.
const SKU: &[&str] = &["sku", "variant sku", "product sku", "item sku"];
const QUANTITY: &[&str] = &[
    "quantity",
    "qty",
    "stock",
    "stock quantity",
    "inventory quantity",
    "variant inventory qty",
    "available",
    "available (not editable)",
    "on hand",
    "on hand (current)",
    "on hand (new)",
];

/// A file with such a column counts units that are sold but not yet shipped.
const COMMITTED: &[&str] = &[
    "committed",
    "committed (not editable)",
    "committed quantity",
    "quantity committed",
    "qty committed",
];

#[derive(Default, clap::Args)]
pub struct Choice {
    /// In a CSV, the heading of the SKUs [default: one of the usual headings]
    #[arg(long, value_name = "HEADING")]
    pub sku_column: Option<String>,
    /// In a CSV, the heading of the quantities [default: one of the usual headings]
    #[arg(long, value_name = "HEADING")]
    pub quantity_column: Option<String>,
}

pub struct Columns {
    pub sku: usize,
    pub quantity: usize,
    pub per_buyer: Option<usize>,
    /// Up to the last column that has a heading.
    pub width: usize,
}

impl Choice {
    /// How many of the two needed columns this row names. The header names both.
    pub fn count_named(&self, row: &[&str]) -> usize {
        let has = |chosen, usual| !candidates(row, chosen, usual).is_empty();
        usize::from(has(&self.sku_column, SKU)) + usize::from(has(&self.quantity_column, QUANTITY))
    }

    /// Adds to `remarks` where it takes one of several columns.
    pub fn find(&self, header: &[&str], remarks: &mut Vec<String>) -> Result<Columns, String> {
        if self.quantity_column.is_none()
            && let [at, ..] = candidates(header, &None, COMMITTED)[..]
        {
            return Err(format!(
                "the file has the column {:?}, so what is on hand includes units that are sold but not \
                 shipped, and those would be sold again. Name a column that leaves them out with \
                 --quantity-column",
                header[at]
            ));
        }
        let mut pick = |chosen: &Option<String>, usual: &[&str]| {
            let (what, found) = (usual[0], candidates(header, chosen, usual));
            let ours: Vec<_> = found.iter().filter(|&&at| plain(header[at]) == what).collect();
            let named = quoted(found.iter().map(|&at| header[at]));
            match (&found[..], &ours[..]) {
                ([only], _) => Ok(*only),
                ([], _) => Err(format!(
                    "found no {what} column among {}: name it with --{what}-column",
                    quoted(header.iter().copied())
                )),
                (_, [at]) => {
                    remarks.push(format!("of the columns {named}, took {:?}", header[**at]));
                    Ok(**at)
                }
                _ => Err(format!(
                    "the {what} could be in any of the columns {named}: choose one with \
                     --{what}-column, or rename the others"
                )),
            }
        };
        let (sku, quantity) =
            (pick(&self.sku_column, SKU)?, pick(&self.quantity_column, QUANTITY)?);
        if sku == quantity {
            return Err("--sku-column and --quantity-column name the same column".into());
        }
        let per_buyer = header.iter().position(|heading| plain(heading) == "per buyer");
        let width = header.iter().rposition(|heading| !heading.is_empty()).map_or(0, |at| at + 1);
        Ok(Columns { sku, quantity, per_buyer, width })
    }
}

fn candidates(row: &[&str], chosen: &Option<String>, usual: &[&str]) -> Vec<usize> {
    let fits = |heading: String| match chosen {
        Some(chosen) => heading == plain(chosen),
        None => usual.contains(&&*heading),
    };
    (0..row.len()).filter(|&at| fits(plain(row[at]))).collect()
}

/// `On_Hand ` gives `on hand`.
fn plain(heading: &str) -> String {
    let heading = heading.to_lowercase().replace(['_', '-'], " ");
    heading.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn quoted<'a>(headings: impl Iterator<Item = &'a str>) -> String {
    headings.map(|heading| format!("{heading:?}")).collect::<Vec<_>>().join(", ")
}
