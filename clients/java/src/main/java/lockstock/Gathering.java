package lockstock;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import lockstock.LockstockException.NotFound;
import lockstock.LockstockException.Unavailable;

/**
 * One call's wait for permits. The service releases a hold only as a whole, so each permit is a hold of its own. Two
 * callers that each had a part of what they need would deadlock, so only the one whose turn it is waits with a part.
 */
final class Gathering implements AutoCloseable {
    private static final Mode ONE_PERMIT = new Mode(true, Map.of("permits", 1));
    /** The service cannot wait for a pool to grow, so that is asked this often. */
    private static final long POLL_MS = 250;
    /** A caller that waits with a part looks this often whether the semaphore has become too small for it. */
    private static final Duration LOOK_AGAIN = Duration.ofSeconds(2);

    private final Context context;
    private final String name;
    private final Pool pool;
    private final LockOptions options;
    private final int count;
    private final Deadline deadline;

    private final List<Lease> taken = new ArrayList<>();
    private Lease turn;
    private Claim claim;

    Gathering(Context context, String name, LockOptions options, int count, Deadline deadline) {
        this.context = context;
        this.name = name;
        this.pool = new Pool(context.session(), name);
        this.options = options;
        this.count = count;
        this.deadline = deadline;
    }

    /** Whether the client now has the permits. After an interrupt it can be called again. */
    boolean run() throws InterruptedException {
        try {
            Integer first = pool.size(() -> Wait.begin(context, pool::view, deadline));
            int size = Objects.requireNonNullElse(first, 0);
            while (size < count || !gather()) {
                close();
                if (!pause()) {
                    return false;
                }
                size = size();
            }
        } catch (Wait.Silence e) {
            return false;
        }
        context.permits().add(name, taken);
        taken.clear();
        return true;
    }

    /** False if the time is over, or if it has to start again. */
    private boolean gather() throws InterruptedException {
        if (count > 1 && !(deadline.hasPassed() ? size() - held(Long.MAX_VALUE) >= count : awaitTurn())) {
            return false;
        }
        while (taken.size() < count) {
            if (!takeOne() && (deadline.hasPassed() || size() < count || isAnyLost())) {
                return false;
            }
        }
        // After a shrink, removed members stay with their holders. So a free member does not show that there is room.
        long fence = taken.get(count - 1).grant.fence();
        while (true) {
            int held = held(fence);
            int size = size();
            if (size < count || isAnyLost()) {
                return false;
            } else if (held <= size) {
                return true;
            } else if (!pause()) {
                return false;
            }
        }
    }

    private boolean awaitTurn() throws InterruptedException {
        claim = new Claim(context, name + ":turn", Mode.EXCLUSIVE, options);
        turn = await(deadline);
        return turn != null && size() >= count;
    }

    private boolean takeOne() throws InterruptedException {
        if (claim == null) {
            claim = new Claim(context, name, ONE_PERMIT, options);
        }
        try {
            Lease permit = await(count == 1 ? deadline : deadline.orEarlier(Deadline.after(LOOK_AGAIN)));
            return permit != null && taken.add(permit);
        } catch (NotFound deleted) {
            return false;
        } catch (Unavailable | Wait.Silence e) {
            if (deadline.hasPassed()) {
                throw e;
            }
            return false;
        }
    }

    private Lease await(Deadline until) throws InterruptedException {
        Lease lease = claim.await(until);
        if (lease != null) {
            claim = null;
            lease.watch(null);
        }
        return lease;
    }

    private boolean isAnyLost() {
        return (turn != null && turn.isLost()) || taken.stream().anyMatch(Lease::isLost);
    }

    private int size() throws InterruptedException {
        return Objects.requireNonNullElse(pool.size(() -> Wait.inTurn(context, pool::view, deadline)), 0);
    }

    private int held(long upToFence) throws InterruptedException {
        Request request = LockView.request(name);
        return LockView.of(Wait.inTurn(context, () -> request, deadline).body()).permitsUpTo(upToFence, Pool.LARGEST);
    }

    /** False if the time is over. */
    private boolean pause() throws InterruptedException {
        if (deadline.hasPassed()) {
            return false;
        }
        Thread.sleep(Math.min(POLL_MS, deadline.nextPoll().toMillis()));
        return true;
    }

    /** Gives back the turn, the place in the queue, and permits that the client has not got. */
    @Override
    public void close() {
        List<CompletableFuture<Void>> work = new ArrayList<>();
        taken.forEach(permit -> work.add(permit.releaseInBackground()));
        if (claim != null) {
            work.add(claim.abandon());
        }
        if (turn != null) {
            work.add(turn.releaseInBackground());
        }
        taken.clear();
        claim = null;
        turn = null;
        Background.await(work, Wait.toTidyUp(deadline));
    }
}
