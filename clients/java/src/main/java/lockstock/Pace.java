package lockstock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;

/**
 * Lets only a few waiters begin a request at a time. A crowd that began all at once would keep this process and the
 * service too busy to renew a lease. Renewals and releases need no turn.
 */
final class Pace {
    private static final int AT_ONCE = 16;
    /** A request that is still open after so long is waiting, which costs nothing. */
    private static final long TURN_MS = 50;
    /** A caller whose time is over still waits so long for a turn. */
    private static final Duration PATIENCE = Duration.ofSeconds(1);

    private final Semaphore turns = new Semaphore(AT_ONCE, true);

    /** The tries of one request, each of which is made in its turn. */
    final class Tries implements Supplier<Request>, AutoCloseable {
        private final Supplier<Request> nextTry;
        private final Deadline deadline;
        private CompletableFuture<Void> turn = new CompletableFuture<>();

        Tries(Supplier<Request> nextTry, Deadline deadline) {
            this.nextTry = nextTry;
            this.deadline = deadline;
        }

        @Override
        public Request get() {
            close();
            try {
                if (!turns.tryAcquire(Math.max(deadline.nanosLeft(), 0) + PATIENCE.toNanos(), NANOSECONDS)) {
                    throw new Wait.Silence();
                }
                turn = new CompletableFuture<>();
                turn.completeOnTimeout(null, TURN_MS, MILLISECONDS).thenRun(turns::release);
            } catch (InterruptedException e) {
                // Sending the request then ends with the interrupt.
                Thread.currentThread().interrupt();
            }
            return nextTry.get();
        }

        @Override
        public void close() {
            turn.complete(null);
        }
    }
}
