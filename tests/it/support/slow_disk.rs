//! A disk whose flushes hang on demand, for the processes that are started with its variables.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

// This line is here so that rustfmt sees the file.
#[cfg(any())]
#[path = "slow_disk_library.rs"]
mod library;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/support/slow_disk_library.rs");
    let kept = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("slow-disk.so");
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let flags = ["--edition=2024", "--crate-type=cdylib", "-Dwarnings", source, "-o"];
    assert!(
        Command::new("rustc")
            .args(flags)
            .arg(folder.path().join("new"))
            .status()
            .unwrap()
            .success()
    );
    // Another test process may be loading the old file.
    std::fs::rename(folder.path().join("new"), &kept).unwrap();
    kept
});

pub struct SlowDisk(TempDir);

impl SlowDisk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn variables(&self) -> [(&'static str, String); 2] {
        [
            ("LD_PRELOAD", LIBRARY.display().to_string()),
            ("SLOW_DISK", self.0.path().display().to_string()),
        ]
    }

    pub fn hang(&self) {
        let _ = std::fs::remove_file(self.0.path().join("waiting"));
        std::fs::write(self.0.path().join("hung"), "").unwrap();
    }

    pub fn is_holding_a_flush(&self) -> bool {
        self.0.path().join("waiting").exists()
    }

    pub fn heal(&self) {
        std::fs::remove_file(self.0.path().join("hung")).unwrap();
    }
}
