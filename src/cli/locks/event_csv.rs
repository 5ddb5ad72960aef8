//! Events as the rows of a spreadsheet.

use crate::api::LockEvent;
use crate::cli::spreadsheet;

/// The byte order mark tells Excel that the file is UTF-8.
pub const HEADER: &str = "\u{feff}at,type,name,actor,subject,owner,reason,freeze,note,starts_at,expires_at,\
                          sequence,priority,waited_ms,mode,members,fence\n";

pub fn rows<'a>(events: impl Iterator<Item = &'a LockEvent>) -> Vec<u8> {
    // All text is quoted, since some spreadsheets split a row at semicolons too.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let text = |text: Option<&String>| match text {
        Some(text) if !text.is_empty() => spreadsheet::escape(text).into_owned(),
        _ => String::new(),
    };
    for LockEvent { at, details: it, .. } in events {
        let labels = [&it.actor, &it.subject, &it.owner, &it.reason, &it.freeze, &it.note];
        let members = it.members.as_ref().map(|members| members.join(", "));
        // A spreadsheet would round a fence to 15 digits.
        let fence = (it.fence > 0).then(|| it.fence.to_string());
        let row = (
            (at, &it.kind, text(Some(&it.name))),
            labels.map(|label| text(label.as_ref())),
            (it.starts_at, it.expires_at, it.sequence, it.priority, it.waited_ms),
            (&it.mode, text(members.as_ref()), text(fence.as_ref())),
        );
        writer.serialize(row).expect("memory can be written to");
    }
    writer.into_inner().expect("memory can be written to")
}
