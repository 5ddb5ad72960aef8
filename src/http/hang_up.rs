//! Finishes a request's work after its caller has hung up.

use std::pin::Pin;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::Lifecycle;

impl Lifecycle {
    /// Runs `work` to its end even if the caller hangs up. Its `CancellationToken` tells it of that.
    ///
    /// The work runs inside the request, and becomes a task of its own only after a hang-up.
    pub async fn run_to_completion<W>(&self, work: impl FnOnce(CancellationToken) -> W) -> W::Output
    where
        W: Future<Output: Send> + Send + 'static,
    {
        let hung_up = CancellationToken::new();
        let work = Some(Box::pin(work(hung_up.clone())));
        let mut unfinished =
            Unfinished { lifecycle: self, work, hang_up: Some(hung_up.drop_guard()) };
        let output = unfinished.work.as_mut().expect("set above").await;
        unfinished.work = None;
        unfinished.hang_up.take().map(DropGuard::disarm);
        output
    }
}

struct Unfinished<'a, W: Future<Output: Send> + Send + 'static> {
    lifecycle: &'a Lifecycle,
    work: Option<Pin<Box<W>>>,
    hang_up: Option<DropGuard>,
}

impl<W: Future<Output: Send> + Send + 'static> Drop for Unfinished<'_, W> {
    fn drop(&mut self) {
        // Signal the hang-up before the work resumes, or it could act for a caller that has gone.
        drop(self.hang_up.take());
        if let Some(work) = self.work.take()
            && !std::thread::panicking()
        {
            self.lifecycle.clean_up(work);
        }
    }
}
