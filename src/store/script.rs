//! A script under `lua/`, joined with the modules that it requires.

use std::sync::OnceLock;

use include_dir::{Dir, include_dir};
use serde::Serialize;

use super::{Call, Shard};

static LUA: Dir = include_dir!("$CARGO_MANIFEST_DIR/lua");

/// Redis has no `require`. This one runs a module when a run first needs it.
const REQUIRE: &str = "\
local loaders, modules = {}, {}
local function require(name)
  modules[name] = modules[name] or loaders[name]()
  return modules[name]
end
";

/// With their share of clean-up, this many calls keep a run within a few milliseconds.
const CALLS_PER_RUN: usize = 32;

pub struct Script {
    /// The path under `lua/`, without `.lua`.
    pub(super) name: &'static str,
    pub(super) is_change: bool,
    pub(super) is_urgent: bool,
    pub(super) calls_per_run: usize,
    source_and_sha1: OnceLock<(String, String)>,
}

impl Script {
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            is_change: false,
            is_urgent: false,
            calls_per_run: CALLS_PER_RUN,
            source_and_sha1: OnceLock::new(),
        }
    }

    /// Marks a script whose `ok` and `replayed` promise a change. They wait until it is durable.
    pub const fn change(mut self) -> Self {
        self.is_change = true;
        self
    }

    /// Lets its calls pass the queued ones, so that no crowd of waiters holds up a release.
    pub const fn urgent(mut self) -> Self {
        self.is_urgent = true;
        self
    }

    /// Sets the size of a batch, for a script whose calls are much larger or smaller than most.
    pub const fn calls_per_run(mut self, most: usize) -> Self {
        self.calls_per_run = most;
        self
    }

    /// The script sees the fields of `arguments` as a table. A `None` is nil there.
    pub fn call(&'static self, shard: Shard, arguments: &impl Serialize) -> Call {
        Call::new(self, shard, arguments)
    }

    pub(super) fn source(&self) -> &str {
        &self.joined().0
    }

    pub(super) fn sha1(&self) -> &str {
        &self.joined().1
    }

    fn joined(&self) -> &(String, String) {
        self.source_and_sha1.get_or_init(|| {
            // Redis reads a script's flags from its very first line.
            let (flags, main) = file(self.name).split_once('\n').expect("a script has a #! line");
            let mut source = format!("{}\n{REQUIRE}", flags.trim_end());
            let mut modules = Vec::new();
            collect_required(main, &mut modules);
            for name in modules {
                source += &format!("loaders['{name}'] = function()\n{}end\n", file(name));
            }
            source += main;
            let sha1 = redis::Script::new(&source).get_hash().to_owned();
            (source, sha1)
        })
    }
}

/// The text of a file under `lua/`, which is named as a path or as `require` names it.
pub(super) fn file(name: &str) -> &'static str {
    let file = LUA.get_file(format!("{}.lua", name.replace('.', "/")));
    file.and_then(|file| file.contents_utf8()).unwrap_or_else(|| panic!("no Lua file {name}"))
}

fn collect_required(source: &'static str, modules: &mut Vec<&'static str>) {
    for (name, _) in source.split("require('").skip(1).filter_map(|rest| rest.split_once('\'')) {
        if !modules.contains(&name) {
            modules.push(name);
            collect_required(file(name), modules);
        }
    }
}
