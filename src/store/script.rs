//! A Lua file joined with the modules that it requires.

use std::sync::OnceLock;

use super::{Area, Call};

/// The name and text of a file under `lua/`, compiled into the binary.
macro_rules! module {
    ($path:literal) => {
        ($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/lua/", $path, ".lua")))
    };
}
pub(crate) use module;

type Module = (&'static str, &'static str);

/// Modules that a script may require, each after those that it requires itself.
pub type Library = &'static [Module];

const COMMON: Library = &[module!("lib/batch"), module!("lib/replay"), module!("lib/page")];

/// Calls in one run. With a sweep's share they keep a run within a few milliseconds.
const CALLS_PER_RUN: usize = 32;

pub struct Script {
    main: Module,
    library: Library,
    pub(super) is_change: bool,
    pub(super) is_urgent: bool,
    pub(super) calls_per_run: usize,
    joined: OnceLock<(String, String)>,
}

impl Script {
    pub const fn new(main: Module, library: Library) -> Self {
        let calls_per_run = CALLS_PER_RUN;
        Self {
            main,
            library,
            is_change: false,
            is_urgent: false,
            calls_per_run,
            joined: OnceLock::new(),
        }
    }

    /// Its `ok` and `replayed` answers promise a change, so they wait for `--min-replicas`.
    pub const fn change(mut self) -> Self {
        self.is_change = true;
        self
    }

    /// It passes queued calls: no crowd of waiters may hold up a release or a renewal.
    pub const fn urgent(mut self) -> Self {
        self.is_urgent = true;
        self
    }

    /// For a script whose calls are large.
    pub const fn calls_per_run(mut self, most: usize) -> Self {
        self.calls_per_run = most;
        self
    }

    pub fn call(&'static self, area: Area) -> Call {
        Call::new(self, area)
    }

    pub(super) fn name(&self) -> &'static str {
        self.main.0
    }

    pub(super) fn source(&self) -> &str {
        &self.joined().0
    }

    pub(super) fn sha1(&self) -> &str {
        &self.joined().1
    }

    fn joined(&self) -> &(String, String) {
        self.joined.get_or_init(|| {
            // Redis reads a script's flags from its very first line.
            let (flags, main) = self.main.1.split_once('\n').expect("a script has a #! line");
            let mut source = main.to_owned();
            for (path, text) in COMMON.iter().chain(self.library).rev() {
                // Redis has no `require`: each use becomes a call that makes the module once a run.
                let require = format!("require('{}')", path.replace('/', "."));
                if source.contains(&require) {
                    let local = path.replace('/', "_");
                    let users = source.replace(&require, &format!("{local}()"));
                    source = format!(
                        "local made\nlocal function {local}()\n\
                         made = made or (function()\n{text}end)()\nreturn made end\n{users}"
                    );
                }
            }
            let source = format!("{}\n{source}", flags.trim_end());
            let sha1 = redis::Script::new(&source).get_hash().to_owned();
            (source, sha1)
        })
    }
}
