//! Reading server-sent events.

use super::{Value, within};

#[derive(Debug)]
pub struct Event {
    /// `message` if the event has no name.
    pub name: String,
    pub data: Value,
}

/// An open stream. Dropping it hangs up.
pub struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Events {
    pub(super) fn new(response: reqwest::Response) -> Self {
        assert!(response.headers()["content-type"].as_bytes().starts_with(b"text/event-stream"));
        Self { response, unread: Vec::new() }
    }

    /// The next event, comments aside, or `None` once the stream has closed.
    pub async fn next(&mut self) -> Option<Event> {
        within("an event comes", async {
            loop {
                let block = self.next_block().await?;
                let field =
                    |name| block.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
                if let Some(data) = field("data:") {
                    let name = field("event:").unwrap_or("message").to_owned();
                    return Some(Event { name, data: serde_json::from_str(data).unwrap() });
                }
            }
        })
        .await
    }

    /// Skips to the next event of this name, and returns its data.
    pub async fn until(&mut self, name: &str) -> Value {
        within(&format!("the event {name} comes"), async {
            loop {
                let event =
                    self.next().await.unwrap_or_else(|| panic!("the stream closed before {name}"));
                if event.name == name {
                    return event.data;
                }
            }
        })
        .await
    }

    /// The text up to the next blank line: an event or a comment.
    pub async fn next_block(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                return Some(String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap());
            }
            self.unread.extend(self.response.chunk().await.ok()??);
        }
    }
}
