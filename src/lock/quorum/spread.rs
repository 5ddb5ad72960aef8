//! Copies a hold that a majority has just renewed to the nodes that lack it, so that it outlives
//! nodes being restarted one after another.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::acquire::new_ticket;
use super::{UNSETTLED_GRACE, poll_renewal};
use crate::lock::node::Node;
use crate::lock::scripts::{Ask, Attempt, Goal, Renewal};
use crate::lock::ticket::Ticket;
use crate::lock::types::{Hold, Party};

pub async fn spread(nodes: &[Arc<Node>], lacking: Vec<Arc<Node>>, party: &Party, hold: &Hold) {
    let ask = Arc::new(Ask {
        mode: hold.mode,
        slots: 0,
        ttl_ms: hold.ttl_ms,
        keep_place_ms: 0,
        reenter: false,
        owner: hold.owner.clone().unwrap_or_default(),
        actor: String::new(),
    });
    let fence = hold.fence;
    let copy = |node| {
        let (mut ticket, nodes, party) =
            (new_ticket(node, party, &ask), nodes.to_vec(), party.clone());
        tokio::spawn(async move {
            // The hold is checked once the turn keeps others out. A copy of one that had ended
            // could join a leftover, and bring its fence back after a later grant's.
            if let Ok(Attempt::Ready { .. }) = ticket.attempt(Goal::Turn, false).await
                && let Ok(Some((hold, _))) = poll_renewal(&nodes, &party, Renewal::CheckOnly).await
                && hold.fence == fence
            {
                let _ = ticket.attempt(Goal::Fenced(fence), false).await;
            }
            ticket
        })
    };
    // A copy made after the answer could follow the release, so a late one is taken back.
    let copies = timeout(UNSETTLED_GRACE, join_all(lacking.iter().map(copy))).await;
    copies.into_iter().flatten().flatten().for_each(Ticket::deliver);
}
