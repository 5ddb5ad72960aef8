//! Waits for a lock to be let go, without taking it.

use std::sync::Arc;
use std::time::Duration;

use super::error::LockError;
use super::service::Locks;
use super::token::Target;
use super::view::LockView;

#[derive(Clone, Copy, Default)]
pub enum Until {
    #[default]
    Free,
    /// Every hold that existed on arrival has ended.
    Released,
}

impl Locks {
    pub(super) async fn watch(
        &self,
        target: Target,
        until: Until,
        wait: Duration,
    ) -> Result<LockView, LockError> {
        let (backend, anyone) = (self.backend.clone(), Target::new(&target.name, None));
        let watch = self.watchers.watch(&target.name, move || {
            let (backend, anyone) = (backend.clone(), anyone.clone());
            async move {
                let view = backend.inspect(&anyone, true).await?;
                let first_end_ms = view.holders.iter().map(|holder| holder.hold.ttl_ms).min();
                Ok((view, first_end_ms))
            }
        });
        let mut newest_on_arrival = None;
        let outcome = watch.until(wait, |view| {
            let newest = *newest_on_arrival.get_or_insert(view.newest_fence);
            let is_over = match until {
                Until::Free => !view.locked,
                Until::Released => {
                    view.holders.first().is_none_or(|it| Some(it.hold.fence) > newest)
                }
            };
            (is_over && !view.damaged).then(|| view.clone())
        });
        let own = |view: Arc<LockView>| Arc::unwrap_or_clone(view).seen_by(&target);
        outcome.await?.map(own).map_err(|view| LockError::StillHeld(own(view).into()))
    }
}
