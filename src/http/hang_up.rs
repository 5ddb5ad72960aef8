//! Finishes a request's work after its caller has hung up.

use scopeguard::ScopeGuard;
use tokio_util::sync::CancellationToken;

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
        let mut unfinished = scopeguard::guard(Box::pin(work(hung_up.clone())), |work| {
            // Signal the hang-up before the work resumes, or it could act for a caller that has gone.
            hung_up.cancel();
            if !std::thread::panicking() {
                self.clean_up(work);
            }
        });
        let output = unfinished.as_mut().await;
        drop(ScopeGuard::into_inner(unfinished));
        output
    }
}
