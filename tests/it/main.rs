//! Every test here drives the real binary, and real Redis servers, on free loopback ports.

mod api;
mod backup;
mod cli;
mod failure;
mod format;
mod operate;
mod support;
