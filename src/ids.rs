//! Random ids, and digests that stand in for secrets.

use sha2::{Digest, Sha256};

/// 128 random bits, as text that needs no quoting in a URL or a shell and never reads as a flag.
pub fn random_id() -> String {
    const_hex::encode(rand::random::<[u8; 16]>())
}

/// 128 bits that identify `parts` without showing them. Stores keep these, so it must never change.
pub fn digest(parts: &[&[u8]]) -> [u8; 16] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u32).to_le_bytes());
        hash.update(part);
    }
    let whole = hash.finalize();
    std::array::from_fn(|index| whole[index])
}
