//! What must be true of the real lock after every step.

use std::collections::HashSet;

use super::queue::Presence;
use super::rules::Token;
use super::{NAME, World};
use crate::lock::token::Target;
use crate::lock::view::{Hold, Mode};

impl World {
    /// This comes before the view is read, since reading could make up for a hand-over that was skipped.
    pub fn check_wake_ups(&self) {
        let turns = self.model.queue.iter().filter(|waiter| waiter.turn.is_some());
        let asking = turns.filter_map(|waiter| match waiter.presence {
            Presence::Asking(request) => Some(request),
            Presence::KeptUntil(_) => None,
        });
        for request in asking.chain(self.model.ousted.keys().copied()) {
            assert!(
                self.awake.lock().contains(&request),
                "{request} sleeps on in {:#?}",
                self.model
            );
        }
    }

    pub fn check_hold(&mut self, token: Token, hold: &Hold) {
        let expected = self.model.holder(token).expect("the model has this holder");
        assert_eq!(
            (hold.mode, hold.count, hold.slot, hold.expires_at.0),
            (expected.mode(), expected.entries.len() as u64, expected.slot, expected.deadline)
        );
        assert_eq!(hold.members.clone().unwrap_or_default(), expected.members);
        let highest = self.fences.values().copied().max().unwrap_or(0);
        match self.fences.insert(expected.grant, hold.fence) {
            Some(known) => assert_eq!(hold.fence, known, "a hold keeps its fence"),
            None => assert!(hold.fence > highest, "fences only rise"),
        }
    }

    pub async fn check_view(&mut self) {
        let view = self.store.inspect(&Target::new(NAME, None), false).await.unwrap();
        let token = |id: &str| id.parse::<Token>().unwrap();
        for holder in &view.holders {
            self.check_hold(token(&holder.id), &holder.hold);
        }

        // These hold whatever the model says.
        let holds = || view.holders.iter().map(|holder| &holder.hold);
        assert!(holds().count() == 1 || holds().all(|hold| hold.mode == Mode::Shared), "{view:#?}");
        if let Some(slots) = view.slots.filter(|_| view.mode == Some(Mode::Shared)) {
            let taken: HashSet<_> =
                holds().filter_map(|hold| hold.slot).filter(|&slot| slot < slots).collect();
            assert_eq!(taken.len(), holds().count(), "{view:#?}");
        }
        let members: Vec<_> = holds().flat_map(|hold| hold.members.iter().flatten()).collect();
        assert_eq!(members.len(), HashSet::<_>::from_iter(&members).len(), "{view:#?}");
        let is_in_use = view.holder_count + view.waiter_count > 0;
        assert!(view.locked == is_in_use || view.freeze.is_some(), "{view:#?}");

        let model = &self.model;
        let counts = (model.holders.len(), model.queue.len());
        assert_eq!((view.holders.len(), view.waiters.len()), counts, "{view:#?} {model:#?}");
        assert_eq!((view.holder_count as usize, view.waiter_count as usize), counts);
        assert_eq!(view.slots, model.sharers(None).next().map(|it| it.slots).filter(|&it| it > 0));
        assert_eq!((view.sequence, view.freeze.is_some()), (model.sequence(), model.is_frozen()));
        let turns = model.queue.iter().filter(|waiter| waiter.turn.is_some()).count();
        assert_eq!(view.locked, model.holders.len() + turns > 0, "{view:#?} {model:#?}");
        let mut queues: [Vec<_>; 2] = [
            view.waiters.iter().map(|waiter| (token(&waiter.id), waiter.mode)).collect(),
            model.queue.iter().map(|waiter| (waiter.token, waiter.options.mode)).collect(),
        ];
        // Those whose turn has come enter together, so they have no order.
        queues.iter_mut().for_each(|queue| queue[..turns].sort_by_key(|waiter| waiter.0));
        assert_eq!(queues[0], queues[1], "{model:#?}");
    }
}
