package lockstock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.gson.JsonObject;
import java.net.URI;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;
import lockstock.LockstockException.OutcomeUnknown;
import lockstock.LockstockException.Unavailable;

/** Requests and their retries. */
final class Session {
    static final System.Logger LOG = System.getLogger("lockstock");

    /** A request that fails as its time ends is still repeated for this long. */
    private static final Duration GRACE = Duration.ofSeconds(2);

    record Answer(JsonObject body, Deadline sentAt) {}

    interface Interruptible<T> {
        T call() throws InterruptedException;
    }

    /** Whether the service has ever answered an acquire. */
    volatile boolean hasAnswered;

    volatile boolean keepsPlaces = true;

    private final Transport transport;
    private final URI service;
    private final String authorization;
    private final Duration retryFor;

    Session(String url, String apiKey, Duration retryFor, SSLContext tls) {
        this.service = Wire.address(url);
        boolean hasKey = apiKey != null && !apiKey.isEmpty();
        this.authorization = hasKey ? "Bearer " + Wire.headerText("apiKey", apiKey.strip()) : null;
        this.retryFor = retryFor;
        this.transport = new Transport(tls);
    }

    /**
     * Ends the calls that are under way, the connections and their thread. Calls then throw {@link
     * IllegalStateException}, but a change that may have been applied throws {@link OutcomeUnknown}.
     */
    void close() {
        transport.close();
    }

    boolean isClosed() {
        return transport.isClosed();
    }

    /** Calls again after each interrupt, and sets the thread's flag at the end. */
    static <T> T uninterruptibly(Interruptible<T> repeatable) {
        boolean wasInterrupted = Thread.interrupted();
        try {
            while (true) {
                try {
                    return repeatable.call();
                } catch (InterruptedException e) {
                    wasInterrupted = true;
                }
            }
        } finally {
            if (wasInterrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    Deadline retryDeadline() {
        return Deadline.after(retryFor);
    }

    JsonObject send(Request request) {
        return send(request, retryDeadline());
    }

    /** An interrupt does not end it, since that would leave the outcome unknown. */
    JsonObject send(Request request, Deadline until) {
        Tries tries = new Tries(until);
        return uninterruptibly(() -> tries.insist(() -> request)).body();
    }

    /** Repeats a request through an outage. */
    Answer insist(Supplier<Request> nextTry, Deadline until) throws InterruptedException {
        return new Tries(until).insist(nextTry);
    }

    Answer tryOnce(Request request) throws InterruptedException {
        Deadline sentAt = Deadline.now();
        return new Answer(new Exchange(service, request).run(transport, authorization), sentAt);
    }

    /** The tries of one request. What they have shown outlasts an interrupt. */
    private final class Tries {
        private final Deadline until;
        private Deadline endOfGrace;
        private boolean mayBeApplied;
        private long backoffMs;

        Tries(Deadline until) {
            this.until = until;
        }

        Answer insist(Supplier<Request> nextTry) throws InterruptedException {
            while (true) {
                Request request = nextTry.get();
                Deadline soon = Deadline.after(Duration.ofMillis(250));
                try {
                    return tryOnce(request);
                } catch (InterruptedException e) {
                    mayBeApplied = true;
                    throw e;
                } catch (IllegalStateException closed) {
                    String key = request.headers().get(Request.KEY);
                    throw key != null && mayBeApplied
                            ? givenUp(new Unavailable(closed.getMessage(), null), key)
                            : closed;
                } catch (Unavailable | OutcomeUnknown e) {
                    mayBeApplied |= e instanceof OutcomeUnknown;
                    if (endOfGrace == null) {
                        endOfGrace = Deadline.after(Deadline.min(GRACE, retryFor));
                    }
                    boolean isOver = until.hasPassed() && endOfGrace.hasPassed();
                    if (!isOver) {
                        // A wait that a proxy cut is no sign of overload, so it is taken up again at once.
                        backoffMs = soon.hasPassed() ? 50 : Math.min(1000, backoffMs * 2 + 50);
                        long pauseMs = ThreadLocalRandom.current().nextLong(backoffMs / 2, backoffMs);
                        transport.pause(Math.min(
                                MILLISECONDS.toNanos(pauseMs), request.cutOff().nanosLeft()));
                    }
                    if ((isOver || request.cutOff().hasPassed()) && !isClosed()) {
                        throw givenUp(e, request.headers().get(Request.KEY));
                    }
                }
            }
        }

        private LockstockException givenUp(LockstockException last, String key) {
            String doubt = "This may have been applied: repeat it with the error's key. ";
            LockstockException failure = key == null || !mayBeApplied
                    ? new Unavailable(last.getMessage(), last.problem)
                    : new OutcomeUnknown(doubt + last.getMessage(), last.problem, key);
            failure.initCause(last.getCause());
            return failure;
        }
    }
}
