//! Runs scripts as Redis does: Lua 5.1 with `redis.call` and `cmsgpack`.

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use mlua::{BorrowedBytes, Function, Lua, MultiValue, Value as LuaValue};
use redis::Value;
use tokio::time::Instant;

use super::commands::{Error, execute};
use super::{Bytes, Data, msgpack};
use crate::store::call::pack_run;
use crate::store::losses::Seen;
use crate::store::queue::Group;
use crate::store::reply::Run;
use crate::store::{Identity, StoreError};

/// The queue has checked each call's deadline, and nothing lies between it and the run.
const NO_DEADLINE_MS: u64 = 1 << 52;

pub struct Host<D> {
    lua: Lua,
    identity: Arc<Identity>,
    state: Rc<RefCell<State<D>>>,
    compiled: HashMap<&'static str, Function>,
}

/// What `redis.call` works on.
struct State<D> {
    data: D,
    now_us: u64,
    published: Vec<(Bytes, Bytes)>,
    /// Kept here, since a script that catches the error must not get its other writes committed.
    failure: Option<StoreError>,
}

/// What a batch gave. Nobody may learn of it before its transaction is committed.
pub struct Output {
    /// One for each group.
    runs: Vec<Bytes>,
    seen: Option<Seen>,
    /// Each notification's channel and message.
    pub published: Vec<(Bytes, Bytes)>,
}

impl<D: Data + 'static> Host<D> {
    pub fn new(data: D, identity: Arc<Identity>) -> Self {
        let state = State { data, now_us: 0, published: Vec::new(), failure: None };
        let state = Rc::new(RefCell::new(state));
        let lua = interpreter(state.clone()).expect("Lua starts");
        Self { lua, identity, state, compiled: HashMap::new() }
    }

    pub fn data(&self) -> RefMut<'_, D> {
        RefMut::map(self.state.borrow_mut(), |state| &mut state.data)
    }

    /// Runs the script of each group in turn, at one reading of the clock.
    ///
    /// With `seen`, all the calls are for its shard, which has a format and a revision of its own.
    pub fn run(
        &mut self,
        groups: &[Group<StoreError>],
        seen: Option<Seen>,
        now_us: u64,
    ) -> Result<Output, StoreError> {
        self.state.borrow_mut().now_us = now_us;
        let runs: Result<_, _> =
            groups.iter().map(|group| self.run_script(group, seen.as_ref())).collect();
        let published = std::mem::take(&mut self.state.borrow_mut().published);
        Ok(Output { runs: runs?, seen, published })
    }

    fn run_script(
        &mut self,
        group: &Group<StoreError>,
        seen: Option<&Seen>,
    ) -> Result<Bytes, StoreError> {
        let run = self.call_script(group, seen);
        match self.state.borrow_mut().failure.take() {
            Some(failure) => Err(failure),
            None => run.map_err(failed),
        }
    }

    fn call_script(
        &mut self,
        group: &Group<StoreError>,
        seen: Option<&Seen>,
    ) -> mlua::Result<Bytes> {
        let script = group.script();
        let function = match self.compiled.entry(script.name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(self.lua.load(script.chunk()).set_name(script.name).call(())?)
            }
        };
        let shard = seen.and_then(|seen| seen.scope);
        let mut keys = vec![self.identity.format_key(shard)];
        keys.extend(shard.map(|shard| self.identity.key(shard, "revision")));
        let run = pack_run(&self.identity, script, seen, NO_DEADLINE_MS, group.calls());
        Ok(function.call::<BorrowedBytes>((keys, [self.lua.create_string(run)?]))?.to_vec())
    }

    /// Answers the calls of a committed batch, whose clock was read no earlier than `began`.
    pub fn answer(&self, groups: Vec<Group<StoreError>>, output: &Output, began: Instant) {
        for (group, run) in groups.into_iter().zip(&output.runs) {
            match Run::read(run, began, &self.identity) {
                Ok(Run::Ran { outcomes, found, .. }) => {
                    if let Some((seen, found)) = output.seen.as_ref().zip(found) {
                        self.identity.losses.report(seen, &found);
                        self.identity.losses.confirm(seen, found);
                    }
                    group.0.into_iter().zip(outcomes).for_each(|(job, each)| job.answer(each));
                }
                Ok(Run::Late { .. }) => group.fail(&StoreError::too_slow()),
                Err(error) => group.fail(&error),
            }
        }
        let own = output.published.iter().filter(|(channel, _)| self.identity.listens_to(channel));
        own.for_each(|(_, message)| self.identity.listeners.deliver(message));
    }
}

fn failed(error: mlua::Error) -> StoreError {
    StoreError::Unavailable(format!("a script failed: {error}"))
}

fn interpreter<D: Data + 'static>(state: Rc<RefCell<State<D>>>) -> mlua::Result<Lua> {
    let lua = Lua::new();
    // Each collection walks every loaded module, so let more garbage gather than Lua would.
    lua.load("collectgarbage('setpause', 500)").exec()?;
    let call = lua.create_function(move |lua, arguments: MultiValue| {
        let words = arguments.iter().map(word).collect::<mlua::Result<Vec<_>>>()?;
        let command: Vec<&[u8]> = words.iter().map(|word| &**word).collect();
        let reply = state.borrow_mut().call(&command)?;
        to_lua(lua, reply)
    })?;
    lua.globals().set("redis", lua.create_table_from([("call", call)])?)?;
    lua.globals().set("cmsgpack", msgpack::library(&lua)?)?;
    Ok(lua)
}

impl<D: Data> State<D> {
    fn call(&mut self, command: &[&[u8]]) -> mlua::Result<Value> {
        if self.failure.is_some() {
            return Err(mlua::Error::runtime("the store failed"));
        }
        if let [b"PUBLISH", channel, message] = *command {
            self.published.push((channel.into(), message.into()));
            return Ok(Value::Okay);
        }
        execute(&mut self.data, self.now_us, command).map_err(|error| match error {
            Error::Usage => {
                let name = command.first().copied().unwrap_or_default().escape_ascii();
                mlua::Error::runtime(format!("only Redis has this form of {name}"))
            }
            Error::Store(failure) => mlua::Error::runtime(self.failure.insert(failure)),
        })
    }
}

/// Numbers are refused: each Redis version would write them in its own way.
fn word(argument: &LuaValue) -> mlua::Result<BorrowedBytes> {
    let text =
        argument.as_string().ok_or_else(|| mlua::Error::runtime("arguments must be text"))?;
    Ok(text.as_bytes())
}

fn to_lua(lua: &Lua, reply: Value) -> mlua::Result<LuaValue> {
    Ok(match reply {
        Value::BulkString(bytes) => LuaValue::String(lua.create_string(bytes)?),
        Value::Array(values) => {
            let table = lua.create_table_with_capacity(values.len(), 0)?;
            values.into_iter().try_for_each(|value| table.raw_push(to_lua(lua, value)?))?;
            LuaValue::Table(table)
        }
        Value::Okay => LuaValue::Boolean(true),
        _ => LuaValue::Boolean(false),
    })
}
