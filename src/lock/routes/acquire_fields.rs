//! The fields that the acquires of a lock, of several locks and of a pool have in common.

use std::sync::Arc;
use std::time::Duration;

use super::common::{Meaning, ModeField};
use crate::http::{
    Count, Flag, Input, Millis, Name, Problem, Signed, Text, Ttl, Wait, Warnings, invalid_field,
    refuse_missing_value,
};
use crate::limits::{MAX_HISTORY_MS, MAX_KEEP_PLACE_MS, MAX_VERSION, MIN_HISTORY_MS};
use crate::lock::request::{Acquire, Author, Options, is_default};
use crate::lock::service::Locks;
use crate::lock::token::{Target, Token};

const DEFAULT_TTL_MS: u64 = 30_000;

pub type KeepPlace = Millis<0, MAX_KEEP_PLACE_MS>;
pub type History = Millis<0, MAX_HISTORY_MS>;
pub type Priority = Signed<-100, 100>;
pub type Sequence = Count<0, MAX_VERSION>;

/// Declares a route's fields: its own, and then the shared ones. Serde cannot refuse unknown fields
/// beside a flattened struct, so they are written into each.
macro_rules! acquire_fields {
    ($(#[$($attribute:tt)*])* struct $name:ident { $($own:tt)* }) => {
        #[derive(serde::Deserialize, utoipa::ToSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$($attribute)*])*
        pub struct $name {
            $($own)*
            /// The lease, from the grant on: 100ms to 30d, 30s if omitted.
            #[schema(value_type = Option<String>)]
            ttl: Option<crate::http::Ttl>,
            /// How long to queue: up to 24h. If omitted, it only tries.
            #[schema(value_type = Option<String>)]
            wait: Option<crate::http::Wait>,
            /// A label for people. It grants nothing.
            #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
            owner: Option<crate::http::Text>,
            /// It goes into the event of the grant.
            #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
            note: Option<crate::http::Text>,
            /// `exclusive` (also `write`) or `shared` (also `read`). A lock is exclusive unless told
            /// otherwise, and a pool is shared.
            #[schema(value_type = Option<String>)]
            mode: Option<super::common::ModeField>,
            /// If the token holds the lock already, add one to `count`.
            #[schema(value_type = Option<bool>)]
            reenter: Option<crate::http::Flag>,
            /// A higher one waits ahead of a lower one. 0 if omitted.
            #[schema(value_type = Option<i32>, minimum = -100, maximum = 100)]
            priority: Option<super::acquire_fields::Priority>,
            /// Such as a pipeline's number. The request is `outdated` if a higher one waits, or was
            /// granted in the last 30 days.
            #[schema(value_type = Option<u64>, maximum = 9007199254740991u64)]
            #[serde(default)]
            sequence: super::acquire_fields::Sequence,
            /// Keep this name's events for so long from now on: 1h to 400d. 0 asks for nothing.
            #[schema(value_type = Option<String>)]
            history: Option<super::acquire_fields::History>,
            /// Wait for holders only, and not for a freeze or for other waiters. It needs an admin key, or
            /// one with `may_override`.
            #[schema(value_type = Option<bool>)]
            override_freeze: Option<crate::http::Flag>,
            /// In place of the header `Lock-Token`. Without either, one is generated.
            #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
            token: Option<crate::lock::token::Token>,
        }

        impl $name {
            fn shared(&self) -> super::acquire_fields::SharedFields<'_> {
                super::acquire_fields::SharedFields {
                    ttl: self.ttl,
                    wait: self.wait,
                    owner: &self.owner,
                    note: &self.note,
                    mode: self.mode,
                    reenter: self.reenter,
                    priority: self.priority,
                    sequence: self.sequence,
                    history: self.history,
                    override_freeze: self.override_freeze,
                    token: &self.token,
                }
            }
        }
    };
}
pub(super) use acquire_fields;

pub struct SharedFields<'a> {
    pub ttl: Option<Ttl>,
    pub wait: Option<Wait>,
    pub owner: &'a Option<Text>,
    pub note: &'a Option<Text>,
    pub mode: Option<ModeField>,
    pub reenter: Option<Flag>,
    pub priority: Option<Priority>,
    pub sequence: Sequence,
    pub history: Option<History>,
    pub override_freeze: Option<Flag>,
    pub token: &'a Option<Token>,
}

/// The checked input of an acquire.
pub struct Plan {
    pub token: Token,
    /// One for each name.
    pub acquires: Vec<Acquire>,
    pub wait: Duration,
}

impl SharedFields<'_> {
    /// `names` are sorted. `own` has the options that the route's own fields give.
    pub fn plan<T>(
        &self,
        locks: &Locks,
        input: &Input<T>,
        names: &[Name],
        own: Options,
    ) -> Result<Plan, Problem> {
        let options = Arc::new(self.options(input, own)?);
        let (token, wait_ms) = (self.token(input, &options)?, Wait::ms_or(self.wait, 0));
        let Options { mode, slots, ttl_ms, keep_place_ms, sequence, permits, .. } = *options;
        let first =
            (names, mode, slots, ttl_ms, wait_ms, keep_place_ms, Text::or_empty(self.owner));
        let priority = self.priority.map_or(0, |priority| priority.0);
        let history_ms = History::ms_or(self.history, 0);
        let later = (
            priority,
            sequence,
            history_ms,
            options.override_freeze,
            permits,
            options.member.as_deref(),
        );
        let meaning = Meaning(first, (!is_default(&later)).then_some(later));
        let acquire = |name: &Name| {
            // Only a re-entry needs a record. Any other acquire is safe to repeat.
            let (scope, window) = ([name, token.as_str()], locks.idempotency_window);
            let key = options.reenter.then(|| input.idempotency(scope, &meaning, window));
            let target = Target::new(name, Some(&token));
            Ok(Acquire::new(target, options.clone(), key.transpose()?.flatten()))
        };
        let acquires = names.iter().map(acquire).collect::<Result<_, Problem>>()?;
        Ok(Plan { token, acquires, wait: Duration::from_millis(wait_ms) })
    }

    pub fn warnings<T>(&self, input: &Input<T>, token: &Token) -> Warnings {
        input.warnings().secret("token", Some(token.as_str())).count("sequence", self.sequence)
    }

    fn options<T>(&self, input: &Input<T>, own: Options) -> Result<Options, Problem> {
        let (caller, history_ms) = (&input.caller, History::ms_or(self.history, 0));
        if (1..MIN_HISTORY_MS).contains(&history_ms) {
            return Err(invalid_field("history", "must be 0, or from 1h to 400d"));
        }
        let override_freeze = Flag::is_set(self.override_freeze);
        if override_freeze {
            caller.admit_override()?;
        }
        let priority = self.priority.map(|priority| priority.0);
        Ok(Options {
            mode: self.mode.map_or(own.mode, |mode| mode.0),
            ttl_ms: caller.lease_ms(self.ttl, DEFAULT_TTL_MS)?,
            reenter: Flag::is_set(self.reenter),
            owner: self.owner.clone().map(|owner| owner.0),
            author: Author::new(caller, self.note),
            priority: caller.priority(priority)?,
            has_own_priority: priority.is_some_and(|priority| priority != 0),
            sequence: self.sequence.given(),
            history_ms: caller.history_ms(history_ms),
            override_freeze,
            ..own
        })
    }

    /// The caller's token, or a new one where the request needs none of its own.
    fn token<T>(&self, input: &Input<T>, options: &Options) -> Result<Token, Problem> {
        let bring =
            "needs a token of your own: bring one as the header Lock-Token or the field token";
        match (input.token(self.token)?, input.idempotency_key()?) {
            (Some(token), _) => refuse_missing_value("token", token.as_str()).map(|()| token),
            (None, Some(_)) => Err(invalid_field("Idempotency-Key", bring)),
            (None, _) if options.keep_place_ms > 0 => Err(invalid_field("keep_place", bring)),
            (None, _) => Ok(Token::random()),
        }
    }
}
