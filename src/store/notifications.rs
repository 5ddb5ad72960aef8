//! Notifications from scripts. One may be lost, late or repeated, so a listener only ever reads again.
//!
//! A message is a MessagePack map from each topic to a list of values: see `batch.notify`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

type OnMessage = Box<dyn Fn(&[u8]) + Send>;
type OnReconnect = Box<dyn Fn() + Send>;

#[derive(Default)]
pub struct Listeners {
    on_message: Mutex<Vec<OnMessage>>,
    on_reconnect: Mutex<Vec<OnReconnect>>,
    /// Whether it is known that the messages of other instances do not arrive.
    pub(super) is_deaf: Arc<AtomicBool>,
}

impl Listeners {
    /// Calls `listener` with every message. `Topics` has a list for each topic that it wants,
    /// with `#[serde(default)]`.
    pub fn on_message<Topics: DeserializeOwned>(&self, listener: impl Fn(Topics) + Send + 'static) {
        self.on_message.lock().push(Box::new(move |message| {
            // An instance of another release may publish messages of another shape.
            if let Ok(topics) = rmp_serde::from_slice(message) {
                listener(topics);
            }
        }));
    }

    /// Calls `listener` after each new connection, before which messages or data may have been lost.
    pub fn on_reconnect(&self, listener: impl Fn() + Send + 'static) {
        self.on_reconnect.lock().push(Box::new(listener));
    }

    pub(super) fn set_deaf(&self, is_deaf: bool) {
        self.is_deaf.store(is_deaf, Ordering::Relaxed);
    }

    pub(super) fn deliver(&self, message: &[u8]) {
        self.on_message.lock().iter().for_each(|listener| listener(message));
    }

    pub(super) fn reconnected(&self) {
        self.on_reconnect.lock().iter().for_each(|listener| listener());
    }
}
