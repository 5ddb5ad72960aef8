package lockstock;

import com.google.gson.JsonObject;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import lockstock.LockstockException.NotFound;
import lockstock.Session.Answer;

/** Opens when it has been counted down to zero. A latch that does not exist counts as 0. */
public final class Latch {
    private static final Duration LONGEST_TTL = Duration.ofDays(30);

    private final Context context;
    private final Session session;
    private final String name;
    private final String path;

    Latch(Context context, String name) {
        this.context = context;
        this.session = context.session();
        this.name = name;
        this.path = "/latches/" + Wire.segment(name);
    }

    /** Does nothing if the latch exists, closed and with this count. It disappears after {@code ttl}. */
    public void create(long count, Duration ttl) {
        session.send(new Request("PUT", path)
                .field("count", count)
                .field("ttl", Wire.millis(ttl))
                .keyed());
    }

    /** Sets the count, for 30 days, if it is 0. Of several callers at once, only one gets true. */
    public boolean trySetCount(long count) {
        return FencedLock.exclusive(context, name + ":set-count").guard(() -> {
            JsonObject latch = orNull(new Request("GET", path));
            if (latch != null) {
                if (latch.get("remaining").getAsLong() > 0) {
                    return false;
                }
                session.send(new Request("DELETE", path).keyed());
            }
            create(count, LONGEST_TTL);
            return true;
        });
    }

    /** Lets its waiters go. Returns whether it existed. */
    public boolean delete() {
        boolean exists = orNull(new Request("GET", path)) != null;
        if (exists) {
            session.send(new Request("DELETE", path).keyed());
        }
        return exists;
    }

    /** Returns how many remain. */
    public long countDown() {
        return remaining(new Request("POST", path + "/count-down").keyed());
    }

    /** Each party counts once, so a job that runs again does no harm. */
    public long countDown(String party) {
        return remaining(
                new Request("POST", path + "/count-down").field("party", party).keyed());
    }

    public long getCount() {
        return remaining(new Request("GET", path));
    }

    public void await() throws InterruptedException {
        await(Deadline.NEVER);
    }

    /**
     * Whether the latch opened in time.
     *
     * @throws NotFound if its {@code ttl} ended during the wait, since the work that it counted was never done
     */
    public boolean await(long wait, TimeUnit unit) throws InterruptedException {
        return await(Deadline.after(Duration.ofNanos(unit.toNanos(wait))));
    }

    /** The same wait, on a background thread. */
    public CompletableFuture<Boolean> awaitAsync(long wait, TimeUnit unit) {
        Deadline deadline = Deadline.after(Duration.ofNanos(unit.toNanos(wait)));
        return CompletableFuture.supplyAsync(() -> Session.uninterruptibly(() -> await(deadline)), Background.WORKERS);
    }

    private boolean await(Deadline deadline) throws InterruptedException {
        Deadline expiry = Deadline.NEVER;
        try {
            Answer latch = Wait.begin(context, () -> new Request("GET", path), deadline);
            expiry = latch.sentAt()
                    .plus(Duration.ofMillis(latch.body().get("ttl_ms").getAsLong()));
            return latch.body().get("remaining").getAsLong() == 0 || opens(deadline);
        } catch (Wait.Silence e) {
            return false;
        } catch (NotFound e) {
            if (expiry.hasPassed()) {
                throw e;
            }
            return true;
        }
    }

    private boolean opens(Deadline deadline) throws InterruptedException {
        Supplier<Request> nextTry = () -> new Request("GET", path + "/wait").waiting("timeout", deadline.nextPoll());
        while (!deadline.hasPassed()) {
            try {
                Wait.inTurn(context, nextTry, deadline);
                return true;
            } catch (LockstockException e) {
                if (!"latch_closed".equals(e.code())) {
                    throw e;
                }
            }
        }
        return false;
    }

    private long remaining(Request request) {
        JsonObject latch = orNull(request);
        return latch == null ? 0 : latch.get("remaining").getAsLong();
    }

    private JsonObject orNull(Request request) {
        try {
            return session.send(request);
        } catch (NotFound e) {
            return null;
        }
    }
}
