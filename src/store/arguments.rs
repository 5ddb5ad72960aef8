//! Gives a script its arguments by name, without a struct for each call.

use serde::{Serialize, Serializer};

/// Takes `name`, `name: value`, and `..value` for all the fields of a struct. A `None` is nil in Lua.
macro_rules! arguments {
    () => { $crate::store::arguments::Empty {} };
    (..$all:expr $(, $($rest:tt)*)?) => {
        $crate::store::arguments::Both { first: $all, rest: arguments!($($($rest)*)?) }
    };
    ($name:ident: $value:expr $(, $($rest:tt)*)?) => {
        arguments!(..$crate::store::arguments::Field(stringify!($name), $value) $(, $($rest)*)?)
    };
    ($name:ident $(, $($rest:tt)*)?) => { arguments!($name: $name $(, $($rest)*)?) };
}
pub(crate) use arguments;

#[derive(Serialize)]
pub struct Empty {}

#[derive(Serialize)]
pub struct Both<A, B> {
    #[serde(flatten)]
    pub first: A,
    #[serde(flatten)]
    pub rest: B,
}

pub struct Field<T>(pub &'static str, pub T);

impl<T: Serialize> Serialize for Field<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.0, &self.1)])
    }
}
