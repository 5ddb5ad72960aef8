package lockstock;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * What each thread of one client holds. Re-entries are counted here and not by the service, so they cost no request,
 * and none can count twice or start a new hold unseen.
 */
final class Holdings {
    private record Key(Thread thread, String name) {
        Key(String name) {
            this(Thread.currentThread(), name);
        }
    }

    /** Only its own thread touches the mode and the counts. */
    private static final class Holding {
        final Lease lease;
        final boolean renews;
        final Map<Mode, Integer> counts = new HashMap<>();
        Mode mode;

        Holding(Lease lease, Mode mode, boolean renews) {
            this.lease = lease;
            this.renews = renews;
            this.mode = mode;
            counts.put(mode, 1);
        }
    }

    private final Map<Key, Holding> holdings = new ConcurrentHashMap<>();

    void add(Lease lease, Mode mode, boolean renews) {
        Key key = new Key(lease.name);
        Holding holding = new Holding(lease, mode, renews);
        holdings.put(key, holding);
        // A fixed lease may be left to run out, and a dead thread will never unlock.
        lease.lost.thenRun(() -> {
            if (!renews || !key.thread().isAlive()) {
                holdings.remove(key, holding);
            }
        });
        lease.watch(renews);
    }

    /** The lease, counted once more, or null if this thread does not hold the name. */
    Lease reenter(String name, Mode mode) {
        Holding holding = holdings.get(new Key(name));
        if (holding == null) {
            return null;
        }
        if (forgetIfLost(holding)) {
            if (!holding.renews) {
                return null;
            }
            throw loss(name);
        }
        if (!holding.mode.includes(mode)) {
            throw new IllegalStateException("This thread shares " + name + ", and would wait for itself: unlock first");
        }
        holding.counts.merge(mode, 1, Integer::sum);
        return holding.lease;
    }

    /** Takes one off the count, and releases at zero. Returns what unlocking should throw, or null. */
    IllegalMonitorStateException exit(String name, Mode mode) {
        Key key = new Key(name);
        Holding holding = holdings.get(key);
        if (holding == null || !holding.counts.containsKey(mode)) {
            return notHeld(name);
        }
        holding.counts.compute(mode, (same, count) -> count == 1 ? null : count - 1);
        if (holding.counts.isEmpty()) {
            holdings.remove(key);
            holding.lease.release();
        } else if (!holding.counts.containsKey(holding.mode) && !holding.lease.isLost()) {
            holding.mode = Mode.SHARED;
            holding.lease.downgrade();
        }
        return holding.lease.isLost() ? loss(name) : null;
    }

    int count(List<String> names, Mode mode) {
        int least = Integer.MAX_VALUE;
        boolean isAnyLost = false;
        for (String name : names) {
            Holding holding = holdings.get(new Key(name));
            isAnyLost |= holding != null && forgetIfLost(holding);
            least = Math.min(least, holding == null ? 0 : holding.counts.getOrDefault(mode, 0));
        }
        if (isAnyLost) {
            // The caller may now never unlock, and the other names must not be renewed without end.
            for (int entry = 0; entry < least; entry++) {
                names.forEach(name -> exit(name, mode));
            }
        }
        return isAnyLost ? 0 : least;
    }

    /** Also a lease that is lost, until the thread has been told so. */
    Lease lease(String name, Mode mode) {
        Holding holding = holdings.get(new Key(name));
        if (holding == null || !holding.counts.containsKey(mode)) {
            throw notHeld(name);
        }
        return holding.lease;
    }

    /** A thread that is told of a loss may never unlock, and must still be able to lock again later. */
    private boolean forgetIfLost(Holding holding) {
        boolean isLost = holding.lease.isLost();
        if (isLost) {
            holdings.remove(new Key(holding.lease.name));
            if (holding.renews) {
                holding.lease.releaseInBackground();
            }
        }
        return isLost;
    }

    private static LockLostException loss(String name) {
        return new LockLostException("The lock " + name + " was lost: it was evicted, or was not renewed in time");
    }

    private static IllegalMonitorStateException notHeld(String name) {
        return new IllegalMonitorStateException("This thread does not hold " + name + ", or its lease has ended");
    }
}
