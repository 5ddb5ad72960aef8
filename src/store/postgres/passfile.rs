//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};

pub fn read(file: &Path) -> anyhow::Result<String> {
    let unreadable = || format!("cannot read the password file {}", file.display());
    let mode = file.metadata().with_context(unreadable)?.permissions().mode();
    ensure!(mode & 0o077 == 0, "others can use the password file {}: chmod 600 it", file.display());
    std::fs::read_to_string(file).with_context(unreadable)
}

/// The password of the first line that matches. A field of `*` matches anything.
pub fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let lines = text.split(['\n', '\r']).filter(|line| !line.starts_with('#'));
    let matches = |fields: &Vec<String>| {
        fields.len() > 4 && fields.iter().zip(wanted).all(|(field, it)| field == "*" || field == it)
    };
    Some(lines.map(fields).find(matches)?.swap_remove(4))
}

/// A backslash escapes the character after it.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
