package lockstock;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.Collection;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledThreadPoolExecutor;

/** The threads that all clients share. They are daemons, and end when they are idle. */
final class Background {
    /** Its tasks never block, so a renewal that hangs cannot delay the news of a loss. */
    static final ScheduledThreadPoolExecutor TIMER = new ScheduledThreadPoolExecutor(1, Background::daemon);
    /** It grows as needed, so no renewal or release waits for a thread. */
    static final ExecutorService WORKERS = Executors.newCachedThreadPool(Background::daemon);

    static {
        TIMER.setRemoveOnCancelPolicy(true);
        TIMER.setKeepAliveTime(10_000_000_000L, NANOSECONDS);
        TIMER.allowCoreThreadTimeOut(true);
    }

    private Background() {}

    static CompletableFuture<Void> run(Runnable work) {
        return CompletableFuture.runAsync(work, WORKERS);
    }

    /** Waits through interrupts. Work that is not done in time goes on unwatched. */
    static void await(Collection<CompletableFuture<Void>> work, Deadline until) {
        CompletableFuture.allOf(work.toArray(CompletableFuture<?>[]::new))
                .completeOnTimeout(null, until.nanosLeft(), NANOSECONDS)
                .join();
    }

    private static Thread daemon(Runnable work) {
        Thread thread = new Thread(work, "lockstock");
        thread.setDaemon(true);
        return thread;
    }
}
