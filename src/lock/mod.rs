//! Locks: one state machine for exclusive, shared, counted, pooled and multiple holds.
//!
//! The scripts under `lua/lock` decide who holds and who is next. This side asks, sleeps until it
//! is woken, and asks again. An acquire passes through these, in order:
//!
//! | Module | Its part |
//! |---|---|
//! | `routes` | Reads the HTTP request into a `request::Acquire`, and puts errors into words |
//! | `service` | Sets the time limit, and carries on if the caller hangs up |
//! | `backend` | Asks one store, or a majority of several, until it is granted or refused |
//! | `guard` | Undoes what the request left in the store, unless its caller is told of it |
//! | `scripts` | Calls `lua/lock/acquire.lua`, and reads its answer |
//!
//! A waiter is woken like this. `hand_over` in `lua/lock/lib/turns.lua` gives it the turn and
//! notifies its instance. There `upkeep` hears that and calls `waiters`, which ends the sleep in
//! `wait`. A notification is only a hint: `upkeep` also finds the turn in the store within 50 ms.

mod backend;
mod error;
mod events;
mod freezes;
mod guard;
mod holders;
mod keepalive;
mod list;
#[cfg(test)]
#[path = "../../tests/model/lock/mod.rs"]
mod model;
mod pools;
mod request;
mod routes;
mod scripts;
mod service;
mod token;
mod totals;
mod upkeep;
mod view;
mod wait;
mod waiters;
mod watch;

pub use routes::routes;
pub use service::Locks;
