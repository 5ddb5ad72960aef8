//! Runs scripts as Redis does: Lua 5.1 with `KEYS`, `ARGV` and `redis.call`.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use mlua::{BorrowedBytes, Function, Lua, MultiValue, Value as LuaValue};
use redis::Value;
use rusqlite::Connection;

use super::Clock;
use super::commands::{Data, Error};
use crate::store::call::pack_run;
use crate::store::queue::Group;
use crate::store::{Identity, StoreError};

/// Expired strings deleted with each batch: more than a batch can add.
const PURGED_PER_BATCH: usize = 512;
const NO_DEADLINE_MS: u64 = 1 << 52;

pub struct Interpreter {
    lua: Lua,
    data: Rc<RefCell<Data>>,
    /// Kept aside, since a script that catches the error must not get its other writes committed.
    database_error: Rc<Cell<Option<rusqlite::Error>>>,
    compiled: HashMap<&'static str, Function>,
}

pub struct Committed {
    pub replies: Vec<Vec<u8>>,
    pub published: Vec<Vec<u8>>,
}

impl Interpreter {
    pub fn new(database: Connection) -> mlua::Result<Self> {
        let lua = Lua::new();
        let data = Rc::new(RefCell::new(Data { database, now_us: 0, published: Vec::new() }));
        let database_error = Rc::new(Cell::new(None));
        let (served, noted) = (data.clone(), database_error.clone());
        let call = lua.create_function(move |lua, arguments: MultiValue| {
            let words = arguments.iter().map(word).collect::<mlua::Result<Vec<_>>>()?;
            let command: Vec<&[u8]> = words.iter().map(|word| &**word).collect();
            match served.borrow_mut().execute(&command) {
                Ok(reply) => to_lua(lua, reply),
                Err(Error::Usage) => {
                    Err(mlua::Error::runtime("the embedded store lacks this command"))
                }
                Err(Error::Database(error)) => {
                    noted.set(Some(error));
                    Err(mlua::Error::runtime("the file failed"))
                }
            }
        })?;
        lua.globals().set("redis", lua.create_table_from([("call", call)])?)?;
        let (pack, unpack) = (lua.create_function(pack)?, lua.create_function(unpack)?);
        lua.globals()
            .set("cmsgpack", lua.create_table_from([("pack", pack), ("unpack", unpack)])?)?;
        Ok(Self { lua, data, database_error, compiled: HashMap::new() })
    }

    /// Runs every group in one transaction, which is on disk when this succeeds.
    pub fn commit(
        &mut self,
        identity: &Identity,
        groups: &[Group<StoreError>],
        clock: &Clock,
    ) -> Result<Committed, StoreError> {
        let outcome = match self.run_all(identity, groups, clock) {
            Ok(replies) => match self.sql("COMMIT") {
                Ok(()) => Ok(replies),
                Err(error) => Err(StoreError::Unknown(error.to_string())),
            },
            Err(error) => Err(StoreError::Unavailable(error.to_string())),
        };
        let published = std::mem::take(&mut self.data.borrow_mut().published);
        if outcome.is_err() {
            // After some errors SQLite has rolled back already.
            let _ = self.sql("ROLLBACK");
        }
        outcome.map(|replies| Committed { replies, published })
    }

    fn run_all(
        &mut self,
        identity: &Identity,
        groups: &[Group<StoreError>],
        clock: &Clock,
    ) -> anyhow::Result<Vec<Vec<u8>>> {
        self.sql("BEGIN")?;
        let mut replies = Vec::with_capacity(groups.len());
        for group in groups {
            self.data.borrow_mut().now_us = clock.now_us();
            let reply = self.run(identity, group).map_err(|error| anyhow::anyhow!("{error}"));
            if let Some(error) = self.database_error.take() {
                return Err(error.into());
            }
            replies.push(reply?);
        }
        self.data.borrow().purge(PURGED_PER_BATCH)?;
        Ok(replies)
    }

    fn run(&mut self, identity: &Identity, group: &Group<StoreError>) -> mlua::Result<Vec<u8>> {
        let script = group.script();
        let function = match self.compiled.entry(script.name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let without_flags = format!("--{}", script.source());
                new.insert(self.lua.load(without_flags).set_name(script.name).into_function()?)
            }
        };
        let run = self.lua.create_string(pack_run(identity, NO_DEADLINE_MS, group.calls()))?;
        let globals = self.lua.globals();
        globals.raw_set("KEYS", [identity.format_key(None)])?;
        globals.raw_set("ARGV", [run])?;
        Ok(function.call::<BorrowedBytes>(())?.to_vec())
    }

    fn sql(&self, statement: &str) -> rusqlite::Result<()> {
        self.data.borrow().database.prepare_cached(statement)?.execute([]).map(drop)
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
        Value::Int(number) => LuaValue::Number(number as f64),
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

/// As in Redis, an empty table is packed as a list.
fn pack(lua: &Lua, value: LuaValue) -> mlua::Result<LuaValue> {
    let packed = rmp_serde::to_vec(&value.to_serializable().encode_empty_tables_as_array(true));
    lua.create_string(packed.map_err(mlua::Error::external)?).map(LuaValue::String)
}

fn unpack(lua: &Lua, packed: BorrowedBytes) -> mlua::Result<LuaValue> {
    let options = mlua::serde::SerializeOptions::new()
        .set_array_metatable(false)
        .serialize_unit_to_null(false);
    serde_transcode::transcode(
        &mut rmp_serde::Deserializer::from_read_ref(&*packed),
        mlua::serde::Serializer::new_with_options(lua, options),
    )
}
