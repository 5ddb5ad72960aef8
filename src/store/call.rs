//! What a script is sent. The other side is `lua/runtime/batch.lua`.

use std::sync::Arc;

use serde::Serialize;

use super::losses::Seen;
use super::{Identity, Script, Shard};

/// One call of a script, for one shard.
pub struct Call {
    pub(super) script: &'static Script,
    pub(super) shard: Shard,
    /// A MessagePack map.
    pub(super) arguments: Vec<u8>,
}

impl Call {
    pub(super) fn new(script: &'static Script, shard: Shard, arguments: &impl Serialize) -> Self {
        let mut packed = Vec::with_capacity(192);
        pack(&mut packed, arguments);
        Self { script, shard, arguments: packed }
    }
}

/// Lets a script recognise a copy of a request. Every script takes it as its argument `idempotency`.
#[derive(Clone, Serialize)]
pub struct Idempotency {
    /// Names the record: a digest of the caller, the route and the `Idempotency-Key`.
    pub record: String,
    /// A digest of the request's fields.
    pub fingerprint: String,
    pub window_ms: u64,
}

/// The part of a list that a script is to read, with `lua/runtime/page.lua`.
#[derive(Clone, Serialize)]
pub struct Range {
    pub after: String,
    pub limit: usize,
    /// Sorted and disjoint.
    pub prefixes: Vec<String>,
}

/// The one argument of a run that serves `calls`. The run does nothing after `deadline_ms`.
pub(super) fn pack_run<'a>(
    identity: &Identity,
    script: &Script,
    seen: Option<&Seen>,
    deadline_ms: u64,
    calls: impl ExactSizeIterator<Item = &'a Arc<Call>> + Clone,
) -> Vec<u8> {
    let size: usize = calls.clone().map(|call| call.arguments.len() + 8).sum();
    let mut run = Vec::with_capacity(512 + size);
    let shards: Vec<_> = calls.clone().map(|call| call.shard.tag()).collect();
    // The map is written by hand, since its calls are packed already.
    rmp::encode::write_map_len(&mut run, 8).expect("a Vec takes any bytes");
    pack_field(&mut run, "key_prefix", &identity.key_prefix);
    pack_field(&mut run, "instance", &identity.instance);
    pack_field(&mut run, "deadline_ms", &deadline_ms);
    pack_field(&mut run, "is_change", &script.is_change);
    pack_field(&mut run, "is_haltable", &script.is_haltable);
    pack_field(&mut run, "seen", &seen);
    pack_field(&mut run, "shards", &shards);
    pack(&mut run, &"calls");
    rmp::encode::write_array_len(&mut run, calls.len() as u32).expect("a Vec takes any bytes");
    calls.for_each(|call| run.extend_from_slice(&call.arguments));
    run
}

fn pack_field(buffer: &mut Vec<u8>, name: &str, value: &impl Serialize) {
    pack(buffer, &name);
    pack(buffer, value);
}

fn pack(buffer: &mut Vec<u8>, value: &impl Serialize) {
    rmp_serde::encode::write_named(buffer, value).expect("arguments are plain data");
}
