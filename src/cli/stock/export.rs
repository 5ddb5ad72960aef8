use std::io::{IsTerminal, stdout};

use serde_json::json;

use crate::cli::client::Client;
use crate::cli::failure::Failure;
use crate::cli::output::{self, LiveLine, plural};

/// Write every SKU's quantity and cap to stdout, as JSON Lines
///
/// Reservations and what each buyer has bought are not exported. The list is read a page at a time,
/// so stop selling first if the counts must be exact.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lockstock stock export > stock.jsonl")]
pub struct Export {
    /// Only the SKUs that start with this
    #[arg(long)]
    prefix: Option<String>,
}

impl Export {
    pub async fn execute(self, client: &Client) -> Result<(), Failure> {
        let (mut exported, mut with_reservations) = (0, 0);
        let progress = LiveLine;
        client
            .pages("stock", self.prefix.as_deref(), |views| {
                let mut lines = String::new();
                for view in views {
                    let mut item = json!({ "sku": view["sku"], "quantity": view["quantity"] });
                    if !view["per_buyer"].is_null() {
                        item["per_buyer"] = view["per_buyer"].clone();
                    }
                    lines += &format!("{item}\n");
                    with_reservations += usize::from(view["reserved"] != 0);
                }
                output::write(lines.as_bytes())?;
                exported += views.len();
                if !stdout().is_terminal() {
                    progress.show(&format!("exported {}", plural(exported, "SKU")));
                }
                Ok(())
            })
            .await?;
        output::say(&format!("exported {}", plural(exported, "SKU")));
        if with_reservations > 0 {
            let skus = plural(with_reservations, "SKU");
            output::say(&format!("the reserved units of {skus} are exported as unsold"));
        }
        Ok(())
    }
}
