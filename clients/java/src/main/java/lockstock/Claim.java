package lockstock;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import lockstock.LockstockException.Unavailable;
import lockstock.LockstockException.Unsupported;
import lockstock.Session.Answer;

/** A wait for one name. It has one token, so asking again resumes at the place that was kept. */
final class Claim {
    private static final String PROCESS = (System.getenv().getOrDefault("HOSTNAME", "") + " pid "
                    + ProcessHandle.current().pid())
            .strip();

    private final Session session;
    private final String name;
    private final Duration ttl;
    private final Request acquire;
    private final Request release;
    private final String token = UUID.randomUUID().toString();

    private boolean isAsking;
    private boolean mayHavePlace;

    Claim(Session session, String name, Mode mode, LockOptions options) {
        this.session = session;
        this.name = name;
        this.ttl = options.ttl;
        Map<String, Object> fields = new HashMap<>(options.fields);
        fields.putAll(mode.fields());
        fields.put("ttl", Wire.millis(ttl));
        fields.computeIfAbsent("owner", unset -> defaultOwner());
        Map<String, String> headers = Map.of(Request.TOKEN, token);
        this.acquire = new Request("POST", mode.acquirePath(name), fields, headers, Request.ANSWER_TIME);
        this.release = new Request("POST", "/locks/" + Wire.segment(name) + "/release").header(Request.TOKEN, token);
    }

    /** The lease, or null if the lock stayed busy. After an interrupt it can be called again. */
    Lease await(Deadline deadline) throws InterruptedException {
        refuseOldService(deadline);
        do {
            Answer grant = ask(deadline);
            if (grant == null) {
                return null;
            }
            Lease lease = new Lease(session, name, token, ttl, grant.body());
            if (lease.confirm(grant, deadline)) {
                return lease;
            }
            // It was lost before the work began, so it is safe to ask again.
        } while (!deadline.hasPassed());
        return null;
    }

    /** Gives up the place, or a grant whose answer never came. Its fence is unknown, but the token is ours alone. */
    void leave() {
        try {
            if ((isAsking || mayHavePlace) && !tryToLeave() && isAsking) {
                // The release may have overtaken the acquire that it was to undo.
                Session.uninterruptibly(() -> {
                    Thread.sleep(250);
                    return tryToLeave();
                });
            }
        } catch (LockstockException e) {
            Session.LOG.log(Level.WARNING, "Could not leave the queue of {0}: {1}", name, e.getMessage());
        }
    }

    private boolean tryToLeave() {
        try {
            session.send(release.keyed(), Deadline.now());
            return true;
        } catch (LockLostException e) {
            return false;
        }
    }

    /** An old service would grant the lock and then refuse its release, so a client first tries a release. */
    private void refuseOldService(Deadline deadline) throws InterruptedException {
        if (session.releasesByFence) {
            return;
        }
        Request trial = release.header(Request.TOKEN, UUID.randomUUID().toString());
        try {
            // Even a wait without end gives up on an address that has never answered.
            session.insist(() -> trial, deadline == Deadline.NEVER ? session.retryDeadline() : deadline);
        } catch (LockLostException expected) {
            session.releasesByFence = true;
        }
    }

    private Answer ask(Deadline deadline) throws InterruptedException {
        while (true) {
            boolean keepsPlace = session.keepsPlaces;
            isAsking = true;
            try {
                return session.insist(() -> nextTry(deadline, keepsPlace), deadline);
            } catch (LockstockException e) {
                isAsking = e instanceof Unavailable;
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

    private Request nextTry(Deadline deadline, boolean keepsPlace) {
        Duration wait = deadline.nextPoll();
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
