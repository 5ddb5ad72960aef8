package lockstock;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import javax.net.ssl.SSLContext;

/** A client of one service. Share it among all threads. Its own threads are daemons, so it needs no closing. */
public final class Lockstock {
    private final Session session;
    private final Holdings holdings = new Holdings();

    private Lockstock(Session session) {
        this.session = session;
    }

    /** Nothing is sent until the first call. */
    public static Lockstock connect(String url) {
        return builder(url).connect();
    }

    public static Lockstock connect(String url, String apiKey) {
        return builder(url).apiKey(apiKey).connect();
    }

    public static Builder builder(String url) {
        return new Builder(url);
    }

    public FencedLock getLock(String name) {
        return lock(Mode.EXCLUSIVE, name);
    }

    public FencedReadWriteLock getReadWriteLock(String name) {
        return new FencedReadWriteLock(lock(Mode.SHARED, name), getLock(name));
    }

    /** All of these names, or none. */
    public FencedLock getMultiLock(String... names) {
        return lock(Mode.EXCLUSIVE, names);
    }

    /** A lock that so many threads hold at once, each with a {@link Hold#slot()}. */
    public FencedLock getSemaphore(String name, int slots) {
        return lock(new Mode(false, Map.of("slots", slots)), name);
    }

    /** So many of any of a pool's members. {@link Hold#members()} says which. */
    public FencedLock getPool(String name, int permits) {
        return lock(new Mode(true, Map.of("permits", permits)), name);
    }

    public FencedLock getPoolMember(String name, String member) {
        return lock(new Mode(true, Map.of("member", member)), name);
    }

    public Latch getCountDownLatch(String name) {
        return new Latch(session, name);
    }

    public Inventory inventory() {
        return new Inventory(session);
    }

    private FencedLock lock(Mode mode, String... names) {
        return new FencedLock(session, holdings, List.of(names), mode, new LockOptions());
    }

    public static final class Builder {
        private final String url;
        private String apiKey;
        private Duration retryFor = Duration.ofSeconds(10);
        private SSLContext tls;

        private Builder(String url) {
            this.url = url;
        }

        public Builder apiKey(String apiKey) {
            this.apiKey = apiKey;
            return this;
        }

        /** How long a call is repeated through an outage: 10 s unless given. A wait rides one out to its own end. */
        public Builder retryFor(Duration retryFor) {
            this.retryFor = retryFor;
            return this;
        }

        /** For a private certificate authority. */
        public Builder tls(SSLContext tls) {
            this.tls = tls;
            return this;
        }

        public Lockstock connect() {
            return new Lockstock(new Session(url, apiKey, retryFor, tls));
        }
    }
}
