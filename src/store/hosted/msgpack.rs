//! The `cmsgpack` library that Redis gives to scripts.

use mlua::{BorrowedBytes, Lua, Table, Value};

pub fn library(lua: &Lua) -> mlua::Result<Table> {
    let (pack, unpack) = (lua.create_function(pack)?, lua.create_function(unpack)?);
    lua.create_table_from([("pack", pack), ("unpack", unpack)])
}

/// As in Redis, an empty table is packed as a list.
fn pack(lua: &Lua, value: Value) -> mlua::Result<Value> {
    let packed = rmp_serde::to_vec(&value.to_serializable().encode_empty_tables_as_array(true));
    lua.create_string(packed.map_err(mlua::Error::external)?).map(Value::String)
}

fn unpack(lua: &Lua, packed: BorrowedBytes) -> mlua::Result<Value> {
    let options = mlua::serde::SerializeOptions::new()
        .set_array_metatable(false)
        .serialize_unit_to_null(false);
    serde_transcode::transcode(
        &mut rmp_serde::Deserializer::from_read_ref(&*packed),
        mlua::serde::Serializer::new_with_options(lua, options),
    )
}
