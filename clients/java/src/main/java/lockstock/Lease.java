package lockstock;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.gson.JsonObject;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import lockstock.Session.Answer;

/** One granted lock: renewing it, knowing how long it is sure to last, and releasing it. */
final class Lease {
    /** The part of a lease that is relied on. The rest allows for a slow clock, and for the work to stop. */
    private static final double TRUSTED = 0.9;
    /** A renewal is also how an eviction is noticed, so even a long lease is renewed this often. */
    private static final Duration LONGEST_INTERVAL = Duration.ofSeconds(5);

    /** It never blocks, so a renewal that hangs cannot delay the news of a loss. */
    private static final ScheduledThreadPoolExecutor TIMER = new ScheduledThreadPoolExecutor(1, Lease::daemon);
    /** Runs renewals and the callers' listeners. */
    private static final ExecutorService WORKERS = Executors.newCachedThreadPool(Lease::daemon);

    static {
        TIMER.setRemoveOnCancelPolicy(true);
    }

    record Grant(long fence, Integer slot, List<String> members) {}

    final String name;
    final String token;
    final Grant grant;
    final CompletableFuture<Void> lost = new CompletableFuture<>();

    private final Session session;
    private final Duration ttl;
    private final Duration interval;
    private final Thread holder = Thread.currentThread();

    // Guarded by this.
    private Deadline sureUntil = Deadline.now();
    private Future<?> timer;
    private boolean isLost;
    private boolean hasEnded;

    Lease(Session session, String name, String token, Duration ttl, JsonObject grant) {
        if (!grant.has("fence")) {
            throw new LockstockException("The answer is not a grant", null);
        }
        this.session = session;
        this.name = name;
        this.token = token;
        this.ttl = ttl;
        this.interval = Deadline.min(ttl.dividedBy(3), LONGEST_INTERVAL);
        this.grant = Wire.JSON.fromJson(grant, Grant.class);
    }

    /** Whether the work may start. */
    boolean confirm(Answer granted, Deadline deadline) throws InterruptedException {
        try {
            // After a wait, the lease began at some unknown moment of it.
            boolean hasWaited = granted.sentAt().plus(ttl.dividedBy(10)).hasPassed();
            trust(hasWaited ? session.insist(this::renewal, deadline) : granted);
            return !isLost();
        } catch (LockLostException e) {
            return false;
        }
    }

    /** Starts to watch the lease, and to renew it unless it is fixed. */
    synchronized void watch(boolean renews) {
        if (renews) {
            renewIn(Math.min(interval.toNanos(), sureUntil.nanosLeft() / 3));
        } else {
            loseAtTheEnd();
        }
    }

    /** Reads the clock itself, so it is right even if the process was paused. Once true it stays true. */
    synchronized boolean isLost() {
        if (!hasEnded && sureUntil.hasPassed()) {
            lose();
        }
        return isLost;
    }

    /** Turns an exclusive hold into a shared one. If that fails it stays exclusive, which is as safe. */
    void downgrade() {
        Request reenter =
                request("").field("mode", "shared").field("reenter", true).field("ttl", Wire.millis(ttl));
        try {
            if (session.send(reenter.keyed()).get("fence").getAsLong() == grant.fence()) {
                session.send(fenced("/release").field("mode", "exclusive").keyed());
            } else {
                // The old hold was gone, so the re-entry started a new one.
                lose();
                session.send(request("/release").keyed());
            }
        } catch (LockLostException e) {
            lose();
        } catch (LockstockException e) {
            if (e.isBusy()) {
                // A holder is never refused, so the hold is gone.
                lose();
                return;
            }
            Session.LOG.log(Level.WARNING, "Could not downgrade {0}: {1}", name, e.getMessage());
        }
    }

    void release() {
        // What is lost is not worth a long outage.
        Deadline until = end() ? session.retryDeadline() : Deadline.now();
        try {
            session.send(fenced("/release").field("all", true).keyed(), until);
        } catch (LockLostException e) {
            loseUnlessRunOut();
        } catch (LockstockException e) {
            Session.LOG.log(Level.WARNING, "Could not release {0}, which will run out: {1}", name, e.getMessage());
        }
    }

    void releaseInBackground() {
        WORKERS.execute(this::release);
    }

    /** The work is over, so the lease no longer has to last. Returns whether it has lasted so far. */
    private synchronized boolean end() {
        boolean hasLasted = !isLost();
        hasEnded = true;
        stopTimer();
        return hasLasted;
    }

    private synchronized void renewIn(long nanos) {
        setTimer(Math.min(nanos, sureUntil.nanosLeft()), this::startRenewal);
    }

    private synchronized void startRenewal() {
        // Only the thread that locked can unlock, so the lock of a dead one is left to run out.
        if (!holder.isAlive()) {
            lose();
        } else if (!hasEnded && !isLost()) {
            loseAtTheEnd();
            WORKERS.execute(this::renew);
        }
    }

    private void renew() {
        try {
            Answer answer = session.tryOnce(renewal().timeout(interval));
            synchronized (this) {
                if (!isLost()) {
                    trust(answer);
                    renewIn(answer.sentAt().plus(interval).nanosLeft());
                }
            }
        } catch (LockLostException e) {
            loseUnlessEnded();
        } catch (LockstockException | InterruptedException e) {
            Session.LOG.log(Level.DEBUG, "Could not renew {0}, and will try again: {1}", name, e.getMessage());
            renewIn(interval.toNanos() / 10);
        }
    }

    /** Counts from when the request was sent, since the service started counting no earlier. */
    private synchronized void trust(Answer answer) {
        long ttlMs = Math.min(answer.body().get("ttl_ms").getAsLong(), ttl.toMillis());
        sureUntil = answer.sentAt().plus(Duration.ofMillis((long) (ttlMs * TRUSTED)));
    }

    private void loseAtTheEnd() {
        setTimer(sureUntil.nanosLeft(), this::isLost);
    }

    /** A renewal that the release overtook shows no loss. */
    private synchronized void loseUnlessEnded() {
        if (!hasEnded) {
            lose();
        }
    }

    /** A lease that ran out during a slow release had outlasted the work. */
    private synchronized void loseUnlessRunOut() {
        if (!sureUntil.hasPassed()) {
            lose();
        }
    }

    private synchronized void lose() {
        if (!isLost) {
            isLost = true;
            stopTimer();
            lost.completeAsync(() -> null, WORKERS);
        }
    }

    private void setTimer(long nanos, Runnable action) {
        stopTimer();
        if (!hasEnded && !isLost) {
            timer = TIMER.schedule(action, nanos, NANOSECONDS);
        }
    }

    private void stopTimer() {
        if (timer != null) {
            timer.cancel(false);
        }
    }

    private Request renewal() {
        return fenced("/renew").field("ttl", Wire.millis(ttl));
    }

    private Request fenced(String action) {
        return request(action).field("fence", grant.fence());
    }

    private Request request(String action) {
        return new Request("POST", "/locks/" + Wire.segment(name) + action).header(Request.TOKEN, token);
    }

    private static Thread daemon(Runnable work) {
        Thread thread = new Thread(work, "lockstock");
        thread.setDaemon(true);
        return thread;
    }
}
