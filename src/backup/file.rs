//! The backup file, which `docs/backup.md` describes. Every later release must read this version.

use std::io::{self, BufRead, Read, Write};

use sha2::{Digest, Sha256};

use crate::store::backup::{Entry, Summary, Value, is_data};
use crate::store::{FORMAT, Shard};

pub const MAGIC: &[u8] = b"lockstock backup ";
const VERSION: &[u8] = b"1\n";
/// Far more than any stored value, and little enough that a damaged length cannot exhaust memory.
const MAX_BYTES: usize = 64 << 20;
/// In the year 6429. An instant past 9999 could not be shown.
const MAX_INSTANT_MS: i64 = 1 << 47;

const SHARD: u8 = b'S';
const STRING: u8 = b's';
const FIELD: u8 = b'h';
const MEMBER: u8 = b'z';
const END: u8 = b'E';

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is not a Lockstock backup. If it is compressed, unpack it first")]
    NotABackup,
    #[error("it is from a newer release: upgrade Lockstock")]
    Newer,
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damaged("it is cut short"),
            _ => Self::Io(error),
        }
    }
}

pub struct Writer<W> {
    pub output: W,
    digest: Sha256,
    section: Option<(usize, Shard)>,
    pub entries: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W) -> io::Result<Self> {
        let mut writer = Self { output, digest: Sha256::new(), section: None, entries: 0 };
        writer.put(&[MAGIC, VERSION].concat())?;
        Ok(writer)
    }

    pub fn write(&mut self, Entry { node, shard, key, member, value }: &Entry) -> io::Result<()> {
        if self.section.replace((*node, *shard)) != Some((*node, *shard)) {
            self.record(SHARD, &[shard.tag().as_bytes()], &[*node as i64])?;
        }
        self.entries += 1;
        match value {
            Value::String { value, expires_ms } => {
                self.record(STRING, &[key, value], &[expires_ms.unwrap_or(0)])
            }
            Value::Field(value) => self.record(FIELD, &[key, member, value], &[]),
            Value::Score(score) => self.record(MEMBER, &[key, member], &[*score]),
        }
    }

    pub fn finish(
        &mut self,
        format: u8,
        redlock_nodes: usize,
        taken_at_ms: u64,
    ) -> io::Result<Summary> {
        self.record(END, &[], &[format.into(), redlock_nodes as i64, taken_at_ms as i64])?;
        let checksum = self.digest.clone().finalize();
        self.output.write_all(&checksum)?;
        self.output.flush()?;
        let checksum = const_hex::encode(checksum);
        Ok(Summary { format, redlock_nodes, taken_at_ms, entries: self.entries, checksum })
    }

    fn record(&mut self, kind: u8, texts: &[&[u8]], numbers: &[i64]) -> io::Result<()> {
        self.put(&[kind])?;
        for text in texts {
            if text.len() > MAX_BYTES {
                return Err(io::Error::other(
                    "the store has a value over 64 MiB, which Lockstock never writes",
                ));
            }
            self.put(&(text.len() as u32).to_be_bytes())?;
            self.put(text)?;
        }
        numbers.iter().try_for_each(|number| self.put(&number.to_be_bytes()))
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.digest.update(bytes);
        self.output.write_all(bytes)
    }
}

pub enum Record {
    Entry(Entry),
    /// The last one. It comes only if the whole file is sound.
    End(Summary),
}

pub struct Reader<R> {
    input: R,
    digest: Sha256,
    section: Option<(usize, Shard)>,
    highest_node: usize,
    entries: u64,
}

impl<R: BufRead> Reader<R> {
    pub fn new(mut input: R) -> Result<Self, ReadError> {
        let mut line = Vec::new();
        input.by_ref().take(32).read_until(b'\n', &mut line)?;
        match line.strip_prefix(MAGIC) {
            None => return Err(ReadError::NotABackup),
            Some(VERSION) => {}
            Some([number @ .., b'\n']) if number.iter().all(u8::is_ascii_digit) => {
                return Err(ReadError::Newer);
            }
            Some(_) => {
                return Err(ReadError::Damaged(
                    "its first line has changed, as in a copy made as text",
                ));
            }
        }
        let digest = Sha256::new_with_prefix(line);
        Ok(Self { input, digest, section: None, highest_node: 0, entries: 0 })
    }

    pub fn read(&mut self) -> Result<Record, ReadError> {
        let kind = loop {
            match self.take()? {
                [SHARD] => self.start_section()?,
                [END] => return self.end().map(Record::End),
                [kind] => break kind,
            }
        };
        let (key, text) = (self.text()?, self.text()?);
        let (member, value) = match kind {
            STRING => {
                let expires_ms = Some(self.number()?).filter(|at| *at != 0);
                (Vec::new(), Value::String { value: text, expires_ms })
            }
            FIELD => (text, Value::Field(self.text()?)),
            MEMBER => (text, Value::Score(self.number()?)),
            _ => return Err(ReadError::Damaged("a record is of no known kind")),
        };
        let (node, shard) = self.section.ok_or(ReadError::Damaged("an entry has no shard"))?;
        if !is_data(&key) {
            return Err(ReadError::Damaged("an entry has the name of one of the store's own keys"));
        }
        self.entries += 1;
        Ok(Record::Entry(Entry { node, shard, key, member, value }))
    }

    fn start_section(&mut self) -> Result<(), ReadError> {
        let (tag, node) = (self.text()?, self.number()?);
        let shard = Shard::hashed().chain([Shard::GLOBAL]).find(|it| it.tag().as_bytes() == tag);
        let shard = shard.ok_or(ReadError::Damaged("a shard has no known tag"))?;
        self.highest_node = self.highest_node.max(node as usize);
        self.section = Some((node as usize, shard));
        Ok(())
    }

    fn end(&mut self) -> Result<Summary, ReadError> {
        let (format, redlock_nodes, taken_at_ms) = (self.number()?, self.number()?, self.number()?);
        let checksum = self.digest.clone().finalize();
        if self.take::<32>()? != checksum[..] {
            return Err(ReadError::Damaged("its checksum does not match"));
        }
        if !self.input.fill_buf()?.is_empty() {
            return Err(ReadError::Damaged("something follows its end"));
        }
        if format > FORMAT.into() {
            return Err(ReadError::Newer);
        }
        if format < 1
            || !(0..MAX_INSTANT_MS).contains(&taken_at_ms)
            || redlock_nodes < 0
            || self.highest_node > redlock_nodes as usize
        {
            return Err(ReadError::Damaged("its last record does not fit the rest"));
        }
        Ok(Summary {
            format: format as u8,
            redlock_nodes: redlock_nodes as usize,
            taken_at_ms: taken_at_ms as u64,
            entries: self.entries,
            checksum: const_hex::encode(checksum),
        })
    }

    fn text(&mut self) -> Result<Vec<u8>, ReadError> {
        let length = u32::from_be_bytes(self.take()?) as usize;
        if length > MAX_BYTES {
            return Err(ReadError::Damaged("a value is longer than any can be"));
        }
        let mut text = vec![0; length];
        self.input.read_exact(&mut text)?;
        self.digest.update(&text);
        Ok(text)
    }

    fn number(&mut self) -> Result<i64, ReadError> {
        self.take().map(i64::from_be_bytes)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], ReadError> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes)?;
        self.digest.update(bytes);
        Ok(bytes)
    }
}
