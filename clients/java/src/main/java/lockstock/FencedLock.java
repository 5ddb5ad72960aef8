package lockstock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;

/**
 * A fair lock on one name or several, reentrant for a thread. It is renewed in the background unless it was taken with
 * a lease. A re-entry keeps the lease of the first entry.
 *
 * <p>Re-entering or unlocking a hold that was lost throws {@link LockLostException}.
 */
public final class FencedLock implements Lock {
    /** Every caller takes names in the order of their bytes, so none can deadlock. */
    private static final Comparator<String> ORDER =
            Comparator.comparing(name -> name.getBytes(UTF_8), Arrays::compareUnsigned);

    private final Session session;
    private final Holdings holdings;
    private final List<String> names;
    private final Mode mode;
    private final LockOptions options;

    FencedLock(Session session, Holdings holdings, Collection<String> names, Mode mode, LockOptions options) {
        if (names.isEmpty()) {
            throw new IllegalArgumentException("A lock needs a name");
        }
        this.session = session;
        this.holdings = holdings;
        this.names = names.stream().distinct().sorted(ORDER).toList();
        this.mode = mode;
        this.options = options;
    }

    /** The same lock, asked for with these options. */
    public FencedLock with(LockOptions options) {
        return new FencedLock(session, holdings, names, mode, options);
    }

    @Override
    public void lock() {
        lock(-1, TimeUnit.SECONDS);
    }

    /** A positive lease is not renewed. An interrupt neither ends the wait nor costs the place in the queue. */
    public void lock(long lease, TimeUnit unit) {
        try (Attempt attempt = new Attempt(Deadline.NEVER, duration(lease, unit))) {
            Session.uninterruptibly(attempt::run);
        }
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        lockInterruptibly(-1, TimeUnit.SECONDS);
    }

    /** A positive lease is not renewed. */
    public void lockInterruptibly(long lease, TimeUnit unit) throws InterruptedException {
        acquire(Deadline.NEVER, duration(lease, unit));
    }

    /** It does not pass waiters. */
    @Override
    public boolean tryLock() {
        try (Attempt attempt = new Attempt(Deadline.now(), Duration.ZERO)) {
            return Session.uninterruptibly(attempt::run);
        }
    }

    @Override
    public boolean tryLock(long wait, TimeUnit unit) throws InterruptedException {
        return tryLock(wait, -1, unit);
    }

    /** A positive lease is not renewed. */
    public boolean tryLock(long wait, long lease, TimeUnit unit) throws InterruptedException {
        return acquire(Deadline.after(duration(wait, unit)), duration(lease, unit));
    }

    /** An outage does not make it throw: the lease then runs out by itself. */
    @Override
    public void unlock() {
        IllegalMonitorStateException failure = exit(names);
        if (failure != null) {
            throw failure;
        }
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

    /** Whether anybody has any of the names, in any mode. */
    public boolean isLocked() {
        return names.stream()
                .map(name -> session.send(new Request("GET", "/locks/" + Wire.segment(name))))
                .anyMatch(view -> view.get("locked").getAsBoolean());
    }

    /** Several names are joined with commas. */
    public String getName() {
        return String.join(",", names);
    }

    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("A distributed lock has no conditions");
    }

    private boolean acquire(Deadline deadline, Duration lease) throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        try (Attempt attempt = new Attempt(deadline, lease)) {
            return attempt.run();
        }
    }

    /** Leaves every name, and returns the first failure or null. */
    private IllegalMonitorStateException exit(List<String> entered) {
        IllegalMonitorStateException first = null;
        for (String name : entered) {
            IllegalMonitorStateException failure = holdings.exit(name, mode);
            first = first == null ? failure : first;
        }
        return first;
    }

    private static Duration duration(long amount, TimeUnit unit) {
        return Duration.ofNanos(Math.max(0, unit.toNanos(amount)));
    }

    /** Takes names one at a time, since a multi-lock request would lose its place when a connection is cut. */
    private final class Attempt implements AutoCloseable {
        private final Deadline deadline;
        private final Duration fixedLease;
        private final List<Lease> entered = new ArrayList<>();
        private Claim claim;
        private boolean hasAll;

        Attempt(Deadline deadline, Duration fixedLease) {
            this.deadline = deadline;
            this.fixedLease = fixedLease;
        }

        /** After an interrupt it can be called again, and goes on where it was. */
        boolean run() throws InterruptedException {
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
            Lease lease = holdings.reenter(name, mode);
            if (lease != null) {
                return lease;
            }
            if (claim == null) {
                claim = new Claim(session, name, mode, fixedLease.isZero() ? options : options.ttl(fixedLease));
            }
            lease = claim.await(deadline);
            if (lease != null) {
                claim = null;
                holdings.add(lease, mode, fixedLease.isZero());
            }
            return lease;
        }

        /** Gives back what was taken, unless that is everything. */
        @Override
        public void close() {
            if (claim != null) {
                claim.leave();
                claim = null;
            }
            if (!hasAll) {
                exit(entered.stream().map(lease -> lease.name).toList());
                entered.clear();
            }
        }
    }
}
