//! Hints from scripts. One may be lost, late or repeated, so a listener only ever checks again.

use parking_lot::Mutex;

pub enum Notice<'a> {
    /// A line that a script sent to this instance, or to all.
    Line(&'a str),
    /// The connection was made anew: notices, or data, may have been lost.
    Reconnected,
}

type Listener = Box<dyn Fn(&Notice) + Send + Sync>;

#[derive(Default)]
pub struct Notices(Mutex<Vec<Listener>>);

impl Notices {
    pub fn listen(&self, listener: Listener) {
        self.0.lock().push(listener);
    }

    pub fn deliver(&self, message: &str) {
        for line in message.lines() {
            self.tell(&Notice::Line(line));
        }
    }

    pub fn tell(&self, notice: &Notice) {
        self.0.lock().iter().for_each(|listener| listener(notice));
    }
}
