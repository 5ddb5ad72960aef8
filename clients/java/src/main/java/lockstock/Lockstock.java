package lockstock;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import javax.net.ssl.SSLContext;

/** A client of one service. Share it among all threads. Its own threads are daemons, so closing it is optional. */
public final class Lockstock implements AutoCloseable {
    private final Context context;

    private Lockstock(Context context) {
        this.context = context;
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
        return FencedLock.exclusive(context, name);
    }

    /** The same as {@link #getLock}, since every lock is fair. */
    public FencedLock getFairLock(String name) {
        return getLock(name);
    }

    /** The same as {@link #getLock}, since every lock is fenced. */
    public FencedLock getFencedLock(String name) {
        return getLock(name);
    }

    public FencedReadWriteLock getReadWriteLock(String name) {
        return new FencedReadWriteLock(
                lock(name, Mode.SHARED, Scope.READERS), lock(name, Mode.EXCLUSIVE, Scope.WRITER));
    }

    /** All of these names, or none. */
    public FencedLock getMultiLock(String... names) {
        return FencedLock.exclusive(context, names);
    }

    /** All of these locks, or none. They must be of this client, and alike in kind and options. */
    public FencedLock getMultiLock(FencedLock first, FencedLock... others) {
        List<FencedLock> locks = new ArrayList<>(List.of(first));
        locks.addAll(List.of(others));
        return FencedLock.joined(context, locks);
    }

    public FencedSemaphore getSemaphore(String name) {
        return new FencedSemaphore(context, name, new LockOptions());
    }

    /** A reentrant lock that so many threads hold at once, each with a {@link Hold#slot()}. */
    public FencedLock getSlotLock(String name, int slots) {
        return lock(name, new Mode(false, Map.of("slots", slots)), Scope.ALL);
    }

    /** Creates the pool, or replaces its members. A member that is removed stays with its holder. */
    public void createPool(String name, List<String> members) {
        new Pool(context.session(), name).setMembers(members);
    }

    /** Returns whether it existed. The service refuses while it has a holder or a waiter. */
    public boolean deletePool(String name) {
        return new Pool(context.session(), name).delete();
    }

    /** A reentrant lock on so many of any of a pool's members. {@link Hold#members()} says which. */
    public FencedLock getPool(String name, int permits) {
        return lock(name, new Mode(true, Map.of("permits", permits)), Scope.ALL);
    }

    public FencedLock getPoolMember(String name, String member) {
        return lock(name, new Mode(true, Map.of("member", member)), new Scope(null, member));
    }

    public Latch getCountDownLatch(String name) {
        return new Latch(context, name);
    }

    public Inventory inventory() {
        return new Inventory(context.session());
    }

    /**
     * Ends waits and later calls with {@link IllegalStateException}, and releases this thread's renewed locks. Work may
     * still go on under other holds and under permits, so those are signalled as lost and left to run out.
     */
    @Override
    public void close() {
        List<CompletableFuture<Void>> work = new ArrayList<>(context.holdings().releaseRenewed());
        work.addAll(context.closing().begin());
        Background.await(work, Deadline.after(Request.ANSWER_TIME));
        context.session().close();
        context.upkeep().close();
    }

    private FencedLock lock(String name, Mode mode, Scope scope) {
        return new FencedLock(context, List.of(name), mode, scope, new LockOptions());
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
            return new Lockstock(new Context(session(), session()));
        }

        private Session session() {
            return new Session(url, apiKey, retryFor, tls);
        }
    }
}
