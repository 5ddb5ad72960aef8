package lockstock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.stream.Collectors.joining;

import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.ConnectException;
import java.net.URI;
import java.net.http.HttpConnectTimeoutException;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodySubscriber;
import java.net.http.HttpResponse.BodySubscribers;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;
import lockstock.LockstockException.OutcomeUnknown;
import lockstock.LockstockException.Unavailable;

/** Requests, their retries, and what their failures mean. */
final class Session {
    static final System.Logger LOG = System.getLogger("lockstock");

    /** A request that fails as its time ends is still repeated for this long. */
    private static final Duration GRACE = Duration.ofSeconds(2);

    private static final Set<Integer> STATUSES_THAT_MAY_PASS = Set.of(408, 429, 500, 502, 503, 504);

    record Answer(JsonObject body, Deadline sentAt) {}

    interface Interruptible<T> {
        T call() throws InterruptedException;
    }

    volatile boolean releasesByFence;
    volatile boolean keepsPlaces = true;

    private final Transport transport;
    private final String url;
    private final String host;
    private final String authorization;
    private final Duration retryFor;

    Session(String url, String apiKey, Duration retryFor, SSLContext tls) {
        this.url = url.strip().replaceAll("/+$", "");
        if (!this.url.matches("(?i)https?://[^@]+")) {
            throw new IllegalArgumentException("url must be http:// or https://, with no password");
        }
        this.host = URI.create(this.url).getAuthority();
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
        try {
            return new Answer(read(transport.send(build(request), head -> bodyWithin(request.patience()))), sentAt);
        } catch (ConnectException | HttpConnectTimeoutException e) {
            throw new Unavailable("No answer from " + host + ": " + e, null);
        } catch (IOException e) {
            throw new OutcomeUnknown("No answer from " + host + ": " + e, null, null);
        }
    }

    private HttpRequest build(Request request) {
        var builder = HttpRequest.newBuilder().timeout(request.patience());
        request.headers().forEach(builder::header);
        if (authorization != null) {
            builder.header("Authorization", authorization);
        }
        if (request.method().equals("GET")) {
            String query = request.fields().entrySet().stream()
                    .map(field -> field.getKey() + "=" + Wire.escape(field.getValue()))
                    .collect(joining("&"));
            return builder.uri(URI.create(url + request.path() + "?" + query)).build();
        }
        return builder.uri(URI.create(url + request.path()))
                .header("Content-Type", "application/json")
                .method(request.method(), BodyPublishers.ofString(Wire.JSON.toJson(request.fields())))
                .build();
    }

    /** A request's own timeout ends with the head of the response. */
    private static BodySubscriber<String> bodyWithin(Duration timeout) {
        BodySubscriber<String> body = BodySubscribers.ofString(StandardCharsets.UTF_8);
        body.getBody().toCompletableFuture().orTimeout(timeout.toMillis(), MILLISECONDS);
        return body;
    }

    private JsonObject read(HttpResponse<String> response) {
        int status = response.statusCode();
        JsonObject body = status == 204 ? new JsonObject() : objectOrNull(response.body());
        if (body != null && status / 100 == 2) {
            if (body.has("warnings")) {
                body.getAsJsonArray("warnings").forEach(warning -> LOG.log(Level.WARNING, warning.getAsString()));
            }
            return body;
        }
        if (body != null && body.has("code") && body.has("detail")) {
            throw LockstockException.of(body);
        }
        String message = "The answer from " + host + " (" + status + ") is not Lockstock's";
        throw STATUSES_THAT_MAY_PASS.contains(status)
                ? new OutcomeUnknown(message, null, null)
                : new LockstockException(message, null);
    }

    private static JsonObject objectOrNull(String text) {
        try {
            return Wire.JSON.fromJson(text, JsonObject.class);
        } catch (JsonParseException e) {
            return null;
        }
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
            if (key == null || !mayBeApplied) {
                return new Unavailable(last.getMessage(), last.problem);
            }
            String message = "This may have been applied: repeat it with the error's key. " + last.getMessage();
            return new OutcomeUnknown(message, last.problem, key);
        }
    }
}
