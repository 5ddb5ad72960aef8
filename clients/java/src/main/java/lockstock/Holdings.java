package lockstock;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * What each thread of one client holds. Re-entries are counted here and not by the service, so none can count twice or
 * start a new hold unseen. One costs a request only if it needs a longer lease.
 */
final class Holdings {
    private record Key(long threadId, String name) {
        Key(String name) {
            this(Thread.currentThread().getId(), name);
        }
    }

    private record Entry(Mode mode, boolean renews) {}

    /** Only its own thread changes it. */
    private static final class Holding {
        final List<Entry> entries = new CopyOnWriteArrayList<>();
        volatile Lease lease;
        Mode mode;

        int count(Mode mode) {
            return (int) entries.stream().filter(it -> it.mode().equals(mode)).count();
        }

        void removeLast(Mode mode) {
            entries.remove(entries.stream().map(Entry::mode).toList().lastIndexOf(mode));
        }
    }

    private final Map<Key, Holding> holdings = new ConcurrentHashMap<>();

    void add(Lease lease, Mode mode, LockOptions options) {
        Holding holding = new Holding();
        holding.mode = mode;
        holding.entries.add(new Entry(mode, !options.isFixed));
        adopt(holding, lease);
    }

    /** Whether this thread holds the name in a way that would make it wait for itself. */
    boolean isInOwnWay(String name, Mode mode) {
        Holding holding = holdings.get(new Key(name));
        return holding != null && !holding.lease.isOver() && !holding.mode.includes(mode);
    }

    /** The lease, counted once more and as long as the options ask, or null if this thread does not hold the name. */
    Lease reenter(String name, Mode mode, LockOptions options, Deadline deadline) throws InterruptedException {
        Holding holding = holdings.get(new Key(name));
        if (holding == null) {
            return null;
        }
        boolean wasRenewed = holding.lease.isRenewed();
        if (!holding.lease.isOver() && (options.isFixed || !wasRenewed)) {
            Lease lease = holding.lease.extend(options.ttl, deadline);
            if (lease != holding.lease) {
                adopt(holding, lease);
            }
        }
        if (forgetIfOver(holding)) {
            if (!wasRenewed) {
                return null;
            }
            throw loss(name);
        }
        if (!options.isFixed && !wasRenewed) {
            holding.lease.startRenewing(options.ttl);
        }
        holding.entries.add(new Entry(mode, !options.isFixed));
        return holding.lease;
    }

    /** Takes one off the count, and releases at zero. Returns what unlocking should throw, or null. */
    IllegalMonitorStateException exit(String name, Mode mode) {
        Holding holding = holding(new Key(name), mode);
        if (holding == null) {
            return notHeld(name);
        }
        if (leave(holding, mode)) {
            return holding.lease.release() ? null : loss(name);
        }
        if (holding.count(holding.mode) == 0 && !holding.lease.isOver()) {
            holding.mode = Mode.SHARED;
            holding.lease.downgrade();
        }
        return holding.lease.isOver() ? loss(name) : null;
    }

    /** Undoes the latest entry, without waiting for the service. */
    CompletableFuture<Void> giveBack(String name, Mode mode) {
        Holding holding = holding(new Key(name), mode);
        return holding != null && leave(holding, mode)
                ? holding.lease.releaseInBackground()
                : CompletableFuture.completedFuture(null);
    }

    /** Releases all that this thread holds, but for fixed leases, which may be meant to run out. */
    List<CompletableFuture<Void>> releaseRenewed() {
        List<CompletableFuture<Void>> releases = new ArrayList<>();
        holdings.forEach((key, holding) -> {
            if (key.equals(new Key(key.name())) && holding.entries.stream().allMatch(Entry::renews)) {
                holdings.remove(key);
                releases.add(holding.lease.releaseInBackground());
                holding.lease.abandon();
            }
        });
        return releases;
    }

    int count(List<String> names, Mode mode) {
        int least = Integer.MAX_VALUE;
        boolean isAnyLost = false;
        for (String name : names) {
            Holding holding = holdings.get(new Key(name));
            isAnyLost |= holding != null && forgetIfOver(holding);
            least = Math.min(least, holding == null ? 0 : holding.count(mode));
        }
        if (isAnyLost) {
            // The caller may now never unlock, and the other names must not be renewed without end.
            for (int entry = 0; entry < least; entry++) {
                names.forEach(name -> exit(name, mode));
            }
        }
        return isAnyLost ? 0 : least;
    }

    boolean isHeldBy(long threadId, String name, Mode mode) {
        Holding holding = holding(new Key(threadId, name), mode);
        return holding != null && !holding.lease.isOver();
    }

    /** Whether a thread has entered the name in this mode, under the grant with this fence. */
    boolean isEntered(String name, long fence, Mode mode) {
        return holdings.values().stream()
                .anyMatch(it -> it.lease.name.equals(name) && it.lease.grant.fence() == fence && it.count(mode) > 0);
    }

    /** Tells the holder at once of an eviction by this client. If that is this thread, it may simply lock again. */
    void noteEviction(String name, long fence) {
        holdings.forEach((key, holding) -> {
            if (key.name().equals(name) && holding.lease.grant.fence() == fence) {
                holding.lease.abandon();
                holdings.remove(new Key(name), holding);
            }
        });
    }

    /** Also a lease that is lost, until the thread has been told so. */
    Lease lease(String name, Mode mode) {
        Holding holding = holding(new Key(name), mode);
        if (holding == null) {
            throw notHeld(name);
        }
        return holding.lease;
    }

    private Holding holding(Key key, Mode mode) {
        Holding holding = holdings.get(key);
        return holding == null || holding.count(mode) == 0 ? null : holding;
    }

    private void adopt(Holding holding, Lease lease) {
        Key key = new Key(lease.name);
        Thread thread = Thread.currentThread();
        lease.watch(thread);
        holding.lease = lease;
        holdings.put(key, holding);
        // A fixed lease may be left to run out, and a dead thread will never unlock.
        lease.afterRunningOut(() -> {
            if (!lease.isRenewed() || !thread.isAlive()) {
                holdings.computeIfPresent(key, (same, now) -> now.lease == lease ? null : now);
            }
        });
    }

    /** Takes off one entry, and returns whether it was the last. */
    private boolean leave(Holding holding, Mode mode) {
        holding.removeLast(mode);
        if (holding.entries.isEmpty()) {
            holdings.remove(new Key(holding.lease.name));
            return true;
        }
        if (holding.entries.stream().noneMatch(Entry::renews)) {
            holding.lease.stopRenewing();
        }
        return false;
    }

    /** A thread that is told of a loss may never unlock, and must still be able to lock again later. */
    private boolean forgetIfOver(Holding holding) {
        boolean isOver = holding.lease.isOver();
        if (isOver) {
            holdings.remove(new Key(holding.lease.name));
            if (holding.lease.isRenewed()) {
                holding.lease.releaseInBackground();
            }
        }
        return isOver;
    }

    private static LockLostException loss(String name) {
        return new LockLostException("The lock " + name + " was lost: it was evicted, or was not renewed in time");
    }

    private static IllegalMonitorStateException notHeld(String name) {
        return new IllegalMonitorStateException("This thread does not hold " + name + ", or its lease has ended");
    }
}
