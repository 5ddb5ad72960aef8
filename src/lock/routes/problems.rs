//! The one place where a lock's errors become problems.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::LockView;
use crate::http::{Problem, idempotency_mismatch, invalid_field, problem};
use crate::limits::MAX_FREEZES;
use crate::lock::error::{LockError, Refusal};

/// What is escaped of a name in a path that a caller is to paste.
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');

impl From<LockError> for Problem {
    fn from(error: LockError) -> Self {
        match error {
            LockError::Refused { name, refusal } => refused(&name, refusal),
            LockError::Lost(names) => {
                problem!(NotHeld, "This token does not hold {names:?}; any others were renewed or released, as \
                     asked. Stop the work that the locks guarded. POST /multi-locks acquires them again.").with("lost", names)
            }
            LockError::StillHeld(view) => busy(&view, "Ask again, or with a longer `timeout`."),
            LockError::Unsupported(what) => problem!(Unsupported, "This service uses RedLock, which has no queue, and {what} needs one."),
            LockError::CannotWait(problem) => problem,
            LockError::Store(error) => error.into(),
        }
    }
}

fn refused(name: &str, refusal: Refusal) -> Problem {
    let segment = utf8_percent_encode(name, IN_PATH);
    match refusal {
        Refusal::Busy(view) => {
            busy(&view, "To queue for it, ask with `wait`, such as wait=5m, or with a longer one.")
        }
        Refusal::Frozen(freeze) => problem!(
            Frozen,
            "{name:?} is frozen: {:?}. Ask with a `wait` that lasts until `expires_at`, or try \
                 again then.",
            freeze.reason
        )
        .with("reason", freeze.reason)
        .with("expires_at", freeze.expires_at)
        .with("prefix", freeze.prefix),
        Refusal::Outdated { latest, owner } => {
            let of = owner.as_ref().map(|owner| format!(", of {owner:?},")).unwrap_or_default();
            problem!(Outdated, "Sequence {latest}{of} waits for {name:?} or was granted it, so this older request is not \
                 let in. If the numbering has changed, an admin can DELETE /locks/{segment}/sequence.")
            .with("latest", latest)
            .with("latest_owner", owner)
        }
        Refusal::SeveralFreezes(freezes) => {
            let reasons = Vec::from_iter(freezes.iter().map(|freeze| &freeze.reason));
            problem!(
                SeveralFreezes,
                "{name:?} has several freezes: {reasons:?}. Give the `reason` of the one to lift, \
                 or all=true."
            )
            .with("freezes", &freezes)
        }
        Refusal::SharedAsPool => problem!(
            SlotsMismatch,
            "Those who share {name:?} took it as a pool: use POST /pools/{segment}/acquire."
        ),
        Refusal::UnknownPool => {
            problem!(UnknownPool, "There is no pool {name:?}. Create it with PUT /pools/{segment}.")
        }
        Refusal::NoSuchMember => problem!(
            NoSuchMember,
            "The pool {name:?} has no such `member`, or fewer members than `permits`. \
                 GET /pools/{segment} lists them."
        ),
        Refusal::OtherMembers => problem!(
            UpgradeRefused,
            "This token holds {name:?} already, but not with those members. Release it, and \
                 then ask for all that you need together."
        ),
        Refusal::PoolInUse(view) => busy(&view, "A pool can be deleted once nobody uses it."),
        Refusal::TooManyFreezes => Problem::invalid(format!(
            "{MAX_FREEZES} freezes are in force or planned, which is the limit. End one, or use a shorter prefix."
        )),
        Refusal::TooManyOwnFreezes(count) => Problem::invalid(format!(
            "This API key has {count} freezes, and the other half of the limit is kept for other keys. \
             End one, or use a shorter prefix."
        )),
        Refusal::UpgradeRefused => problem!(
            UpgradeRefused,
            "This token holds {name:?} shared, and two that upgraded would deadlock. \
                 Release it, then acquire it exclusive; or ask with mode=shared."
        ),
        Refusal::SlotsMismatch(slots) => {
            let theirs = if slots == 0 { "no slots".into() } else { format!("slots={slots}") };
            problem!(SlotsMismatch, "Those who share {name:?} asked with {theirs}: ask the same.")
        }
        Refusal::Superseded => problem!(
            Superseded,
            "A later request with the same token took over or gave up this place at \
                 {name:?}. Give each job a token of its own."
        ),
        Refusal::Evicted => {
            problem!(Evicted, "An admin removed this request from the queue of {name:?}.")
        }
        Refusal::QueueFull => problem!(
            Overloaded,
            "The queue of {name:?} is full (--max-waiters-per-lock). Try again later."
        ),
        Refusal::NotHeld => problem!(
            NotHeld,
            "This token does not hold {name:?}: it was released or evicted, its lease ran out, \
                 it never had it, or its hold has another `fence`. Stop the work that the lock \
                 guarded. POST /locks/{segment} acquires it again."
        ),
        Refusal::ModeNeeded => invalid_field(
            "mode",
            format!("or all=true is required, since this token holds {name:?} in both modes"),
        ),
        Refusal::IdempotencyMismatch => idempotency_mismatch(),
    }
}

fn busy(view: &LockView, advice: &str) -> Problem {
    let by = match view.holders.first().map(|holder| &holder.hold.owner) {
        Some(Some(owner)) => format!("held by {owner:?}"),
        Some(None) => "held".to_owned(),
        None if view.damaged => "damaged".to_owned(),
        None => "kept for another request".to_owned(),
    };
    let (name, waiting) = (&view.name, view.waiter_count);
    problem!(LockBusy, "{name:?} is {by}, with {waiting} waiting. {advice}").with("lock", view)
}
