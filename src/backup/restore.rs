//! `lockstock restore`. The file is read twice: to verify all of it, and then to load it.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::file::{Reader, Record};
use crate::store::backup::{self, Summary};
use crate::store::{FORMAT, Options};

pub async fn restore(store: &Options, path: &Path) -> anyhow::Result<Summary> {
    let verified = verify(path);
    let (file, summary) =
        verified.with_context(|| format!("nothing was restored from {}", path.display()))?;
    let mut reader = read(&file, "Restoring")?;
    let entries = std::iter::from_fn(|| match reader.read() {
        Ok(Record::Entry(entry)) => Some(Ok(entry)),
        Ok(Record::End(again)) if again == summary => None,
        Ok(Record::End(_)) => Some(Err(anyhow!("the file changed while it was read"))),
        Err(error) => Some(Err(anyhow!("cannot read the file a second time: {error}"))),
    });
    backup::load(store, &summary, entries).await?;
    if summary.format < FORMAT {
        let style = ProgressStyle::with_template("{spinner} Migrating: {human_pos} entries")?;
        let progress =
            ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        let migrated = backup::migrate(store, |entries| progress.set_position(entries)).await;
        migrated.context("all is restored, and `lockstock serve` will finish its migration")?;
    }
    Ok(summary)
}

fn verify(path: &Path) -> anyhow::Result<(File, Summary)> {
    ensure!(path.metadata()?.is_file(), "it is a folder or a pipe: name a file");
    let file = File::open(path)?;
    let mut reader = read(&file, "Verifying")?;
    let summary = loop {
        if let Record::End(summary) = reader.read()? {
            break summary;
        }
    };
    drop(reader);
    Ok((file, summary))
}

/// Reads from the start of the file, and shows how far it is on a terminal.
fn read(mut file: &File, step: &'static str) -> anyhow::Result<Reader<impl BufRead>> {
    file.rewind()?;
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}")?;
    let progress = ProgressBar::new(file.metadata()?.len()).with_style(style).with_message(step);
    let input = progress.with_finish(ProgressFinish::AndClear).wrap_read(file);
    Ok(Reader::new(BufReader::with_capacity(1 << 16, input))?)
}
