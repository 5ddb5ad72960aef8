//! `lockstock backup`. The file gets its name only once it is whole and on disk.

use std::fs::File;
use std::io::{BufWriter, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use tempfile::NamedTempFile;

use super::file::{MAGIC, Writer};
use crate::store::backup::{self, Entry, Sink, Summary};
use crate::store::{FORMAT, Options};

pub async fn save(store: &Options, path: &Path, retire: bool) -> anyhow::Result<Summary> {
    let cannot_write = || format!("cannot write {}", path.display());
    let path = destination(path).with_context(cannot_write)?;
    let folder = path.parent().unwrap_or(&path);
    let partial = tempfile::Builder::new().prefix(".lockstock-backup-").tempfile_in(folder);
    let mut sink = FileSink::new(partial.with_context(cannot_write)?)?;
    let summary = backup::dump(store, retire, &mut sink).await?;
    let partial = sink.writer.output.into_parts().0;
    let named = partial.persist(&path).map_err(|failed| failed.error);
    named.and_then(|_| File::open(folder)?.sync_all()).with_context(|| match retire {
        true => format!("the store is retired, so run this again: {}", cannot_write()),
        false => cannot_write(),
    })?;
    Ok(summary)
}

/// The absolute path to write. Only an earlier backup is replaced, so that a slip destroys nothing else.
fn destination(path: &Path) -> anyhow::Result<PathBuf> {
    ensure!(path != "-", "a backup needs a file: name one");
    let Ok(metadata) = path.metadata() else {
        ensure!(!path.to_string_lossy().ends_with('/'), "it names a folder: name a file");
        return Ok(std::path::absolute(path)?);
    };
    ensure!(metadata.is_file(), "it is a folder or a device: name a file");
    let mut start = Vec::new();
    File::open(path)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    ensure!(start.is_empty() || start == MAGIC, "it exists and is not a backup: name another file");
    Ok(path.canonicalize()?)
}

struct FileSink {
    writer: Writer<BufWriter<NamedTempFile>>,
    progress: ProgressBar,
    is_interrupted: Arc<AtomicBool>,
}

impl FileSink {
    fn new(partial: NamedTempFile) -> anyhow::Result<Self> {
        // The first signal lets the backup end its pause and remove its file. A second ends it at once.
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, is_interrupted.clone())?;
            signal_hook::flag::register(signal, is_interrupted.clone())?;
        }
        // With this signal caught, a file size limit fails the write and does not kill the process.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        let style =
            ProgressStyle::with_template("{spinner} Backing up: {human_pos} entries, {elapsed}")?;
        let progress =
            ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        progress.enable_steady_tick(Duration::from_millis(100));
        let writer = Writer::new(BufWriter::with_capacity(1 << 16, partial))?;
        Ok(Self { writer, progress, is_interrupted })
    }

    fn ensure_wanted(&self) -> anyhow::Result<()> {
        ensure!(!self.is_interrupted.load(Ordering::Relaxed), "interrupted: no backup was written");
        Ok(())
    }
}

impl Sink for FileSink {
    fn write(&mut self, entry: &Entry) -> anyhow::Result<()> {
        self.ensure_wanted()?;
        self.progress.inc(1);
        self.writer.write(entry).context("cannot write the backup")
    }

    fn finish(&mut self, format: Option<u8>, redlock_nodes: usize) -> anyhow::Result<Summary> {
        self.ensure_wanted()?;
        ensure!(
            format.is_some() || self.writer.entries > 0,
            "no service has used this store: give the store flags and the --key-prefix that yours has"
        );
        let now_ms = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64;
        let summary = self.writer.finish(format.unwrap_or(FORMAT), redlock_nodes, now_ms);
        let synced =
            summary.and_then(|it| self.writer.output.get_ref().as_file().sync_all().map(|()| it));
        synced.context("cannot write the backup")
    }
}
