package lockstock;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;

/**
 * A semaphore of up to 1,000 permits, kept in the pool of its name. It is not reentrant. Permits belong to the client
 * that took them, and any of its threads may release them. They are renewed in the background, so those of a process
 * that dies come back.
 */
public final class FencedSemaphore {
    private final Context context;
    private final String name;
    private final Pool pool;
    private final LockOptions options;

    FencedSemaphore(Context context, String name, LockOptions options) {
        this.context = context;
        this.name = name;
        this.pool = new Pool(context.session(), name);
        this.options = options;
    }

    /** The same semaphore, whose permits are asked for with these options. */
    public FencedSemaphore with(LockOptions options) {
        return new FencedSemaphore(context, name, options);
    }

    /** Creates the semaphore. Returns false, and changes nothing, if it exists. */
    public boolean trySetPermits(int permits) {
        return !isExists()
                && resizing().guard(() -> {
                    boolean isNew = !isExists();
                    if (isNew) {
                        pool.setSize(permits);
                    }
                    return isNew;
                });
    }

    /** A negative number shrinks it. Holders keep their permits, and nobody enters until there is room again. */
    public void addPermits(int permits) {
        resizing().guard(() -> {
            pool.setSize((long) size() + permits);
            return null;
        });
    }

    public void acquire() throws InterruptedException {
        acquire(1);
    }

    /** Takes all or none. If the semaphore is missing or has fewer permits, it waits for it to grow. */
    public void acquire(int permits) throws InterruptedException {
        acquire(permits, Deadline.NEVER);
    }

    /** It does not pass waiters. */
    public boolean tryAcquire() {
        return tryAcquire(1);
    }

    public boolean tryAcquire(int permits) {
        try (Gathering gathering = gathering(permits, Deadline.now())) {
            return permits == 0 || Session.uninterruptibly(gathering::run);
        }
    }

    public boolean tryAcquire(Duration wait) throws InterruptedException {
        return tryAcquire(1, wait);
    }

    public boolean tryAcquire(int permits, Duration wait) throws InterruptedException {
        return acquire(permits, Deadline.after(wait));
    }

    public boolean tryAcquire(long wait, TimeUnit unit) throws InterruptedException {
        return tryAcquire(1, wait, unit);
    }

    public boolean tryAcquire(int permits, long wait, TimeUnit unit) throws InterruptedException {
        return tryAcquire(permits, Duration.ofNanos(unit.toNanos(wait)));
    }

    /** Takes the permits that are free, and returns how many. */
    public int drainPermits() {
        int drained = 0;
        while (tryAcquire()) {
            drained++;
        }
        return drained;
    }

    public void release() {
        release(1);
    }

    /**
     * Releases any part of what this client holds.
     *
     * @throws IllegalStateException if it holds fewer. Nothing is released then.
     * @throws LockLostException if one of them was lost. The others are released all the same.
     */
    public void release(int permits) {
        List<Lease> leases = context.permits().remove(name, notNegative(permits));
        Background.await(leases.stream().map(Lease::releaseInBackground).toList(), Deadline.NEVER);
        if (leases.stream().anyMatch(Lease::isLost)) {
            throw new LockLostException("A permit of " + name + " was lost: it was evicted, or not renewed in time");
        }
    }

    /** It is negative while more are held than a shrink has left. */
    public int availablePermits() {
        int size = size();
        return size
                - LockView.of(context.session().send(LockView.request(name))).permitsUpTo(Long.MAX_VALUE, size);
    }

    /** The permits that this client holds now, with the news of a loss. Its fence is that of the oldest. */
    public Hold getHold() {
        List<Lease> leases = context.permits().of(name);
        if (leases.isEmpty()) {
            throw new IllegalStateException("This client holds no permit of " + name);
        }
        return new Hold(leases);
    }

    public boolean isExists() {
        return pool.size() != null;
    }

    /** Returns whether it existed. The service refuses while it has a holder or a waiter. */
    public boolean delete() {
        return resizing().guard(pool::delete);
    }

    public String getName() {
        return name;
    }

    private boolean acquire(int permits, Deadline deadline) throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        try (Gathering gathering = gathering(permits, deadline)) {
            return permits == 0 || gathering.run();
        }
    }

    private Gathering gathering(int permits, Deadline deadline) {
        if (permits > Pool.LARGEST) {
            throw new IllegalArgumentException("No semaphore has " + permits + " permits: the most is 1,000");
        }
        return new Gathering(context, name, options, notNegative(permits), deadline);
    }

    private int size() {
        return Objects.requireNonNullElse(pool.size(), 0);
    }

    private FencedLock resizing() {
        return FencedLock.exclusive(context, name + ":resize");
    }

    private static int notNegative(int permits) {
        if (permits < 0) {
            throw new IllegalArgumentException("The number of permits cannot be negative");
        }
        return permits;
    }
}
