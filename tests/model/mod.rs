//! Seeded tests that drive the real scripts and compare them with simple models.
//!
//! They need the crate's private types, so `src/lib.rs` includes them. Run them with `cargo test --lib`.

pub mod commands;
mod fields;
pub mod seeded;
pub mod stored;
