//! The file's parser, on what the writer makes and on seeded damage to that.

use rand::RngExt;
use rand::rngs::StdRng;
use sha2::{Digest, Sha256};

use super::file::{ReadError, Reader, Record, Writer};
use crate::model::seeded::{Seed, seeds};
use crate::store::Shard;
use crate::store::backup::{Entry, Summary, Value};

fn bytes(random: &mut StdRng) -> Vec<u8> {
    (0..random.random_range(0..12)).map(|_| random.random()).collect()
}

fn entry(random: &mut StdRng) -> Entry {
    let value = match random.random_range(0..4) {
        0 => Value::String { value: bytes(random), expires_ms: None },
        1 => Value::String {
            value: bytes(random),
            expires_ms: Some(random.random_range(1..i64::MAX)),
        },
        2 => Value::Field(bytes(random)),
        _ => Value::Score(random.random()),
    };
    let member = if matches!(value, Value::String { .. }) { Vec::new() } else { bytes(random) };
    let shard = [Shard::GLOBAL, Shard::of("a"), Shard::of("b")][random.random_range(0..3)];
    Entry { member, node: random.random_range(0..=3), shard, key: bytes(random), value }
}

fn write(entries: &[Entry], format: u8) -> (Vec<u8>, Summary) {
    let mut writer = Writer::new(Vec::new()).unwrap();
    entries.iter().for_each(|entry| writer.write(entry).unwrap());
    let summary = writer.finish(format, 3, 1_798_218_000_000).unwrap();
    (writer.output, summary)
}

fn read(file: &[u8]) -> Result<(Vec<Entry>, Summary), ReadError> {
    let (mut reader, mut entries) = (Reader::new(file)?, Vec::new());
    loop {
        match reader.read()? {
            Record::Entry(entry) => entries.push(entry),
            Record::End(summary) => return Ok((entries, summary)),
        }
    }
}

fn mutate(file: &mut Vec<u8>, random: &mut StdRng) {
    let at = random.random_range(0..file.len());
    let end = random.random_range(at + 1..=file.len().min(at + 40));
    match random.random_range(0..6) {
        0 => file[at] ^= 1 << random.random_range(0..8),
        1 => file[at..end].fill([0, 0xff, b'E', b'S'][random.random_range(0..4)]),
        2 => file.truncate(at),
        3 => drop(file.drain(at..end)),
        4 => drop(file.splice(at..at, file[at..end].to_vec())),
        _ => file.extend(bytes(random)),
    }
}

#[test]
fn a_file_reads_back_whole_and_any_damage_is_refused() {
    for Seed { mut random, _report } in seeds(200) {
        let random = &mut random;
        let entries: Vec<_> = (0..random.random_range(0..12)).map(|_| entry(random)).collect();
        let (file, summary) = write(&entries, 2);
        assert_eq!(read(&file).unwrap(), (entries, summary));
        for _ in 0..100 {
            let mut damaged = file.clone();
            mutate(&mut damaged, random);
            assert_eq!(read(&damaged).is_ok(), damaged == file, "{damaged:?}");

            // With the checksum made right, the parser's other checks are all that is left.
            damaged.truncate(damaged.len().saturating_sub(32));
            damaged.extend(Sha256::digest(&damaged));
            if let Ok((entries, summary)) = read(&damaged) {
                assert!(entries.iter().all(|entry| entry.node <= summary.redlock_nodes));
                assert!(
                    (1..=crate::store::FORMAT).contains(&summary.format)
                        && summary.taken_at_ms < 1 << 47
                );
            }
        }
    }
}

#[test]
fn a_newer_file_or_newer_data_is_told_from_damage() {
    assert!(matches!(read(b"lockstock backup 2\n"), Err(ReadError::Newer)));
    assert!(matches!(read(&write(&[], crate::store::FORMAT + 1).0), Err(ReadError::Newer)));
    assert!(matches!(read(b"lockstock backup 1\r\n"), Err(ReadError::Damaged(_))));
    assert!(matches!(read(b""), Err(ReadError::NotABackup)));
}
