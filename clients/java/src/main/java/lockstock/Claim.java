package lockstock;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import lockstock.LockstockException.Unavailable;
import lockstock.LockstockException.Unsupported;
import lockstock.Session.Answer;

/** A wait for one name. It has one token, so asking again resumes at the place that was kept. */
final class Claim implements Closing.Open {
    private static final String PROCESS = (System.getenv().getOrDefault("HOSTNAME", "") + " pid "
                    + ProcessHandle.current().pid())
            .strip();

    private final Context context;
    private final Session session;
    private final String name;
    private final Duration ttl;
    private final boolean renews;
    private final List<Object> wanted;
    private final Request acquire;
    private final Request release;
    private final String token = UUID.randomUUID().toString();
    private final AtomicReference<Runnable> leaveFront = new AtomicReference<>();

    private volatile boolean isAsking;
    private volatile boolean mayHavePlace;
    private CompletableFuture<Void> leaving;

    Claim(Context context, String name, Mode mode, LockOptions options) {
        this.context = context;
        this.session = context.session();
        this.name = name;
        this.ttl = options.ttl;
        this.renews = !options.isFixed;
        Map<String, Object> fields = new HashMap<>(options.fields);
        fields.putAll(mode.fields());
        // A thread that could be served sooner than the others must not wait behind them in this process.
        this.wanted = Arrays.asList(
                name, mode, fields.get("priority"), fields.get("sequence"), fields.get("override_freeze"));
        fields.put("ttl", Wire.millis(ttl));
        fields.computeIfAbsent("owner", unset -> defaultOwner());
        Map<String, String> headers = Map.of(Request.TOKEN, token);
        this.acquire = new Request("POST", mode.acquirePath(name), fields, headers, Request.ANSWER_TIME);
        this.release = new Request("POST", "/locks/" + Wire.segment(name) + "/release").header(Request.TOKEN, token);
    }

    /** The lease, or null if the lock stayed busy. After an interrupt it can be called again. */
    Lease await(Deadline deadline) throws InterruptedException {
        context.closing().add(this);
        if (leaveFront.get() == null && !deadline.hasPassed()) {
            leaveFront.set(context.lines().reachFront(wanted, deadline));
            context.closing().refuseIfBegun();
            if (leaveFront.get() == null) {
                return null;
            }
        }
        do {
            Answer grant = ask(deadline);
            if (grant == null) {
                return null;
            }
            Lease.Grant granted = Wire.JSON.fromJson(grant.body(), Lease.Grant.class);
            Lease lease = new Lease(context, name, token, granted, ttl, renews);
            if (lease.confirm(grant, deadline)) {
                leaveFront();
                // From here on, closing the client must not release the grant.
                context.closing().remove(this);
                context.closing().refuseIfBegun();
                return lease;
            }
            // It was lost before the work began, so it is safe to ask again.
        } while (!deadline.hasPassed());
        return null;
    }

    /** Gives up the place, or a grant whose answer never came. Its fence is unknown, but the token is ours alone. */
    @Override
    public synchronized CompletableFuture<Void> abandon() {
        leaveFront();
        if (leaving == null) {
            leaving = isAsking || mayHavePlace ? Background.run(this::leave) : CompletableFuture.completedFuture(null);
            leaving.thenRun(() -> context.closing().remove(this));
        }
        return leaving;
    }

    private void leaveFront() {
        Runnable leave = leaveFront.getAndSet(null);
        if (leave != null) {
            leave.run();
        }
    }

    private void leave() {
        try {
            if (!tryToLeave() && isAsking) {
                // The release may have overtaken the acquire that it was to undo.
                Session.uninterruptibly(() -> {
                    Thread.sleep(250);
                    return tryToLeave();
                });
            }
        } catch (LockstockException | IllegalStateException e) {
            Session.LOG.log(Level.WARNING, "Could not leave the queue of {0}: {1}", name, e.getMessage());
        }
    }

    private boolean tryToLeave() {
        Request request = release.keyed();
        try (Pace.Tries tries = context.pace().new Tries(() -> request, Deadline.NEVER)) {
            // A service that hangs may grant the lock when it wakes, so this goes on for as long as the lease.
            Deadline until = session.retryDeadline().orLater(Deadline.after(ttl));
            Session.uninterruptibly(() -> session.insist(tries, until));
            return true;
        } catch (LockLostException e) {
            return false;
        }
    }

    private Answer ask(Deadline deadline) throws InterruptedException {
        while (true) {
            boolean keepsPlace = session.keepsPlaces;
            isAsking = true;
            try {
                // Even a wait without end gives up on an address that has never answered. A brief try finds that out.
                Answer grant = deadline == Deadline.NEVER && !session.hasAnswered
                        ? Wait.begin(context, () -> nextTry(Duration.ofMillis(1), keepsPlace), deadline)
                        : Wait.inTurn(context, () -> nextTry(deadline.nextPoll(), keepsPlace), deadline);
                session.hasAnswered = true;
                return grant;
            } catch (LockstockException e) {
                isAsking = e instanceof Unavailable;
                if (!isAsking) {
                    session.hasAnswered = true;
                }
                if (e.isBusy()) {
                    if (deadline.hasPassed()) {
                        return null;
                    }
                } else if (e instanceof Unsupported && keepsPlace) {
                    // RedLock has no queue to keep a place in.
                    session.keepsPlaces = false;
                } else if (!"superseded".equals(e.code())) {
                    // Only a delayed copy of an earlier try can have superseded this one.
                    throw e;
                }
            }
        }
    }

    private Request nextTry(Duration wait, boolean keepsPlace) {
        context.closing().refuseIfBegun();
        if (wait.isZero()) {
            return acquire;
        }
        mayHavePlace = true;
        Request request = acquire.waiting("wait", wait);
        // A waiter that dies costs the others about what a holder that dies does.
        return keepsPlace ? request.field("keep_place", Math.min(Math.max(ttl.toSeconds(), 10), 60) + "s") : request;
    }

    private static String defaultOwner() {
        return PROCESS + " thread " + Thread.currentThread().getId();
    }
}
