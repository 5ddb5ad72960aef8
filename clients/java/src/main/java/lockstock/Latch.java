package lockstock;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Opens when it has been counted down to zero. */
public final class Latch {
    private final Session session;
    private final String path;

    Latch(Session session, String name) {
        this.session = session;
        this.path = "/latches/" + Wire.segment(name);
    }

    /** Does nothing if the latch exists, closed and with this count. It disappears after {@code ttl}. */
    public void create(long count, Duration ttl) {
        session.send(new Request("PUT", path)
                .field("count", count)
                .field("ttl", Wire.millis(ttl))
                .keyed());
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
        await(Long.MAX_VALUE, TimeUnit.NANOSECONDS);
    }

    /** Whether the latch opened in time. */
    public boolean await(long wait, TimeUnit unit) throws InterruptedException {
        Deadline deadline = Deadline.after(Duration.ofNanos(unit.toNanos(wait)));
        Supplier<Request> nextTry = () -> new Request("GET", path + "/wait").waiting("timeout", deadline.nextPoll());
        // Even a wait without end gives up on an address that does not answer at the start.
        if (getCount() == 0) {
            return true;
        }
        while (!deadline.hasPassed()) {
            try {
                session.insist(nextTry, deadline);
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
        return session.send(request).get("remaining").getAsLong();
    }
}
