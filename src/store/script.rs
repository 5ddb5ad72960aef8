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
    pub(super) is_haltable: bool,
    pub(super) calls_per_run: usize,
    joined: OnceLock<Joined>,
}

impl Script {
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            is_change: false,
            is_urgent: false,
            is_haltable: false,
            calls_per_run: CALLS_PER_RUN,
            joined: OnceLock::new(),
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

    /// Marks a script that grants or sells, and so must not run on a store that may have lost writes.
    pub const fn haltable(mut self) -> Self {
        self.is_haltable = true;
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

    pub(super) fn joined(&self) -> &Joined {
        self.joined.get_or_init(|| {
            let (shebang, main) = file(self.name).split_once('\n').expect("a script has a #! line");
            let (mut modules, mut names) = (REQUIRE.to_owned(), Vec::new());
            collect_required(main, &mut names);
            for (name, text) in names.iter().map(|name| (*name, file(name))).chain([("main", main)])
            {
                modules += &format!("loaders['{name}'] = function()\n{text}end\n");
            }
            let for_eval = format!("{shebang}\n{modules}return require('main')(KEYS, ARGV)\n");
            let sha1 = redis::Script::new(&for_eval).get_hash().to_owned();
            let allows_oom = shebang.contains("allow-oom");
            Joined { modules, function: format!("lockstock_{sha1}"), for_eval, sha1, allows_oom }
        })
    }

    /// A Lua chunk that returns the function which makes one run.
    pub(super) fn chunk(&self) -> String {
        format!("{}return require('main')", self.joined().modules)
    }

    /// For `FUNCTION LOAD`. Every release names the library alike, so one replaces another's.
    pub(super) fn library(&self) -> String {
        let Joined { modules, function, allows_oom, .. } = self.joined();
        let (name, flags) =
            (self.name.replace('/', "_"), if *allows_oom { "'allow-oom'" } else { "" });
        format!(
            "#!lua name=lockstock_{name}\n{modules}redis.register_function({{ function_name = '{function}', \
             flags = {{ {flags} }}, callback = function(...) return require('main')(...) end }})"
        )
    }
}

/// A script with the modules that it requires.
pub(super) struct Joined {
    modules: String,
    allows_oom: bool,
    pub for_eval: String,
    pub sha1: String,
    /// Its name for `FCALL`.
    pub function: String,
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
