package lockstock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.function.Supplier;
import lockstock.LockView.Holder;

/**
 * A fair lock on one name or several, reentrant for a thread. It is renewed in the background unless it was taken with
 * a lease. A re-entry lengthens the lease to what it asks for, and never shortens it.
 *
 * <p>Re-entering or unlocking a hold that was lost throws {@link LockLostException}.
 */
public final class FencedLock implements Lock {
    /** Every caller takes names in the order of their bytes, so none can deadlock. */
    private static final Comparator<String> ORDER =
            Comparator.comparing(name -> name.getBytes(UTF_8), Arrays::compareUnsigned);

    private final Context context;
    private final Holdings holdings;
    private final List<String> names;
    private final Mode mode;
    private final Scope scope;
    private final LockOptions options;

    FencedLock(Context context, Collection<String> names, Mode mode, Scope scope, LockOptions options) {
        if (names.isEmpty()) {
            throw new IllegalArgumentException("A lock needs a name");
        }
        // A name that cannot be sent is refused before any other is taken.
        names.forEach(Wire::segment);
        this.context = context;
        this.holdings = context.holdings();
        this.names = names.stream().distinct().sorted(ORDER).toList();
        this.mode = mode;
        this.scope = scope;
        this.options = options;
    }

    static FencedLock exclusive(Context context, String... names) {
        return new FencedLock(context, List.of(names), Mode.EXCLUSIVE, Scope.ALL, new LockOptions());
    }

    /** One lock on the names of all of these. */
    static FencedLock joined(Context context, List<FencedLock> locks) {
        FencedLock first = locks.get(0);
        for (FencedLock lock : locks) {
            if (lock.context != context
                    || !lock.mode.equals(first.mode)
                    || !lock.options.asksTheSameAs(first.options)) {
                throw new IllegalArgumentException("The locks must be of this client, and alike in kind and options");
            }
        }
        List<String> names = locks.stream().flatMap(lock -> lock.names.stream()).toList();
        return new FencedLock(context, names, first.mode, first.scope, first.options);
    }

    /** The same lock, asked for with these options. */
    public FencedLock with(LockOptions options) {
        return new FencedLock(context, names, mode, scope, options);
    }

    @Override
    public void lock() {
        lock(-1, TimeUnit.SECONDS);
    }

    /** A positive lease is not renewed. An interrupt neither ends the wait nor costs the place in the queue. */
    public void lock(long lease, TimeUnit unit) {
        try (Attempt attempt = new Attempt(Deadline.NEVER, options.lease(lease, unit))) {
            Session.uninterruptibly(attempt::run);
        }
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        lockInterruptibly(-1, TimeUnit.SECONDS);
    }

    /** A positive lease is not renewed. */
    public void lockInterruptibly(long lease, TimeUnit unit) throws InterruptedException {
        acquire(Deadline.NEVER, options.lease(lease, unit));
    }

    /** It does not pass waiters. */
    @Override
    public boolean tryLock() {
        try (Attempt attempt = new Attempt(Deadline.now(), options)) {
            return Session.uninterruptibly(attempt::run);
        }
    }

    @Override
    public boolean tryLock(long wait, TimeUnit unit) throws InterruptedException {
        return tryLock(wait, -1, unit);
    }

    /** A positive lease is not renewed. If the service hangs, it returns false 1.5 s after the wait. */
    public boolean tryLock(long wait, long lease, TimeUnit unit) throws InterruptedException {
        return acquire(Deadline.after(Duration.ofNanos(unit.toNanos(wait))), options.lease(lease, unit));
    }

    /** Locks, and returns the fence. */
    public Long lockAndGetToken() {
        return lockAndGetToken(-1, TimeUnit.SECONDS);
    }

    public Long lockAndGetToken(long lease, TimeUnit unit) {
        lock(lease, unit);
        return getHold().fence();
    }

    /** The fence, or null where {@link #tryLock()} is false. */
    public Long tryLockAndGetToken() {
        return tryLock() ? getHold().fence() : null;
    }

    public Long tryLockAndGetToken(long wait, TimeUnit unit) throws InterruptedException {
        return tryLockAndGetToken(wait, -1, unit);
    }

    public Long tryLockAndGetToken(long wait, long lease, TimeUnit unit) throws InterruptedException {
        return tryLock(wait, lease, unit) ? getHold().fence() : null;
    }

    /** The fence of this thread's hold. */
    public Long getToken() {
        return getHold().fence();
    }

    /** An outage does not make it throw: the lease then runs out by itself. */
    @Override
    public void unlock() {
        IllegalMonitorStateException first = null;
        for (String name : names) {
            IllegalMonitorStateException failure = holdings.exit(name, mode);
            first = first == null ? failure : first;
        }
        if (first != null) {
            throw first;
        }
    }

    /** Evicts this lock's holders, and returns whether it had any. It needs the admin role, and stops nobody's work. */
    public boolean forceUnlock() {
        boolean wasHeld = false;
        for (String name : names) {
            wasHeld |= evict(name);
        }
        return wasHeld;
    }

    /** This thread's hold, with its fence and the news of a loss. */
    public Hold getHold() {
        return new Hold(names.stream().map(name -> holdings.lease(name, mode)).toList());
    }

    /** 0 once the hold is lost. It asks nothing of the service. */
    public int getHoldCount() {
        return holdings.count(names, mode);
    }

    public boolean isHeldByCurrentThread() {
        return getHoldCount() > 0;
    }

    /** Whether this thread of this client holds the lock. */
    public boolean isHeldByThread(long threadId) {
        return names.stream().allMatch(name -> holdings.isHeldBy(threadId, name, mode));
    }

    /** Whether anybody has any of the names. A read lock speaks of readers, and a write lock of the writer. */
    public boolean isLocked() {
        return names.stream().anyMatch(name -> {
            LockView view = view(name);
            return scope.isLocked(view) || !holders(name, view).isEmpty();
        });
    }

    /** The milliseconds until the last holder's lease ends, or -2 if there is none. Of several names, the least. */
    public long remainTimeToLive() {
        return names.stream()
                .mapToLong(name -> holders(name, view(name)).stream()
                        .mapToLong(Holder::ttlMs)
                        .max()
                        .orElse(-2))
                .min()
                .orElseThrow();
    }

    /** Several names are joined with commas. */
    public String getName() {
        return String.join(",", names);
    }

    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("A distributed lock has no conditions");
    }

    /** Holds the lock around a short change that the service cannot make in one step. */
    <T> T guard(Supplier<T> change) {
        try (Attempt attempt = new Attempt(context.session().retryDeadline().plus(Wait.GRACE), options)) {
            if (!Session.uninterruptibly(attempt::run)) {
                throw new LockstockException("Nothing was changed: the lock " + getName() + " was not to be had", null);
            }
        }
        try {
            return change.get();
        } finally {
            unlock();
        }
    }

    private boolean acquire(Deadline deadline, LockOptions asked) throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        try (Attempt attempt = new Attempt(deadline, asked)) {
            return attempt.run();
        }
    }

    private LockView view(String name) {
        return LockView.of(context.session().send(LockView.request(name)));
    }

    /** The service does not know that a writer also reads, but the writer's own client does. */
    private List<Holder> holders(String name, LockView view) {
        List<Holder> holders = scope.holders(view);
        return holders.isEmpty() && scope.equals(Scope.READERS)
                ? view.holders().stream()
                        .filter(writer -> holdings.isEntered(name, writer.fence(), mode))
                        .toList()
                : holders;
    }

    /** It goes by fences, so that a waiter who is served meanwhile is not evicted too. */
    private boolean evict(String name) {
        Request evict = new Request("POST", "/locks/" + Wire.segment(name) + "/evict");
        LockView view = view(name);
        if (scope.isInDoubt(view)) {
            throw new LockstockException("The pool " + name + " has too many holders to find this member's", null);
        }
        List<Holder> holders = scope.holders(view);
        if (!holders.isEmpty() && scope.member() == null && view.unlisted() > 0) {
            context.session().send(evict.field("all", true).keyed());
        } else {
            holders.forEach(holder ->
                    context.session().send(evict.field("fence", holder.fence()).keyed()));
        }
        holders.forEach(holder -> holdings.noteEviction(name, holder.fence()));
        return !holders.isEmpty();
    }

    /** Takes names one at a time, since a multi-lock request would lose its place when a connection is cut. */
    private final class Attempt implements AutoCloseable {
        private final Deadline deadline;
        private final LockOptions asked;
        private final List<Lease> entered = new ArrayList<>();
        private Claim claim;
        private boolean hasAll;

        Attempt(Deadline deadline, LockOptions asked) {
            this.deadline = deadline;
            this.asked = asked;
        }

        /** After an interrupt it can be called again, and goes on where it was. */
        boolean run() throws InterruptedException {
            try {
                return enterAll();
            } catch (Wait.Silence e) {
                return false;
            }
        }

        private boolean enterAll() throws InterruptedException {
            while (entered.size() < names.size()) {
                Lease lease = enter(names.get(entered.size()));
                if (lease == null) {
                    return false;
                }
                entered.add(lease);
                if (entered.stream().anyMatch(Lease::isLost)) {
                    // No work has begun, so it is safe to start over.
                    close();
                    if (deadline.hasPassed()) {
                        return false;
                    }
                }
            }
            hasAll = true;
            return true;
        }

        private Lease enter(String name) throws InterruptedException {
            if (holdings.isInOwnWay(name, mode)) {
                if (deadline != Deadline.NEVER) {
                    return null;
                }
                throw new IllegalStateException(
                        "This thread shares " + name + ", and would wait for itself: unlock first");
            }
            Lease lease = holdings.reenter(name, mode, asked, deadline);
            if (lease != null) {
                return lease;
            }
            if (claim == null) {
                claim = new Claim(context, name, mode, asked);
            }
            lease = claim.await(deadline);
            if (lease != null) {
                claim = null;
                holdings.add(lease, mode, asked);
            }
            return lease;
        }

        /** Gives back what was taken, unless that is everything. */
        @Override
        public void close() {
            if (hasAll) {
                return;
            }
            List<CompletableFuture<Void>> work = new ArrayList<>();
            if (claim != null) {
                work.add(claim.abandon());
                claim = null;
            }
            entered.forEach(lease -> work.add(holdings.giveBack(lease.name, mode)));
            entered.clear();
            Background.await(work, Wait.toTidyUp(deadline));
        }
    }
}
