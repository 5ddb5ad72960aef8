package lockstock;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import lockstock.Session.Answer;

/** One granted lock: renewing it, knowing how long it is sure to last, and releasing it. */
final class Lease implements Closing.Open {
    /** The part of a lease that is relied on. The rest allows for a slow clock, and for the work to stop. */
    private static final double TRUSTED = 0.9;
    /** A renewal is also how an eviction is noticed, so even a long lease is renewed this often. */
    private static final Duration LONGEST_INTERVAL = Duration.ofSeconds(5);

    /** The service takes no shorter lease. */
    private static final Duration SHORTEST = Duration.ofMillis(100);

    record Grant(long fence, Integer slot, List<String> members) {}

    final String name;
    final String token;
    final Grant grant;
    final CompletableFuture<Void> lost = new CompletableFuture<>();

    private final Context context;
    private final Session session;

    // Guarded by this.
    private Duration ttl;
    private boolean renews;
    private Thread holder;
    private Deadline sureUntil = Deadline.now();
    private Deadline earliestEnd = sureUntil;
    private Deadline latestEnd = sureUntil;
    private Future<?> timer;
    private boolean isLost;
    /** Unlike a lease that is only near its end, one that is gone cannot be extended. */
    private boolean isGone;

    private boolean hasEnded;

    Lease(Context context, String name, String token, Grant grant, Duration ttl, boolean renews) {
        this.context = context;
        this.session = context.upkeep();
        this.name = name;
        this.token = token;
        this.grant = grant;
        this.ttl = ttl;
        this.renews = renews;
    }

    /** Whether the work may start. */
    boolean confirm(Answer granted, Deadline deadline) throws InterruptedException {
        try {
            // After a wait, the lease began at some unknown moment of it. No later renewal sets a fixed one right.
            Duration doubt = renews ? ttl.dividedBy(10) : Deadline.min(ttl.dividedBy(10), SHORTEST);
            boolean hasWaited = granted.sentAt().plus(doubt).hasPassed();
            trust(hasWaited ? Wait.insist(session, () -> renewal(ttl), deadline) : granted, ttl);
            return !isLost();
        } catch (LockLostException e) {
            return false;
        }
    }

    /** Starts to watch the lease, and to renew it unless it is fixed. A permit has no thread as its holder. */
    synchronized void watch(Thread holder) {
        context.closing().add(this);
        this.holder = holder;
        schedule();
    }

    synchronized boolean isRenewed() {
        return renews;
    }

    synchronized void startRenewing(Duration ttl) {
        this.ttl = ttl;
        renews = true;
        schedule();
    }

    synchronized void stopRenewing() {
        if (renews && !isLost()) {
            renews = false;
            schedule();
        }
    }

    /**
     * Makes the hold last at least so long from now, unless it turns out to be gone. The news of a loss cannot be taken
     * back, so a fixed lease that was already near its end goes on as a new object.
     */
    Lease extend(Duration wanted, Deadline deadline) throws InterruptedException {
        Duration left = left();
        if (!isLost() && left.compareTo(wanted) >= 0) {
            return this;
        }
        Duration length = Collections.max(List.of(wanted, left, SHORTEST));
        try {
            Answer answer = Wait.insist(session, () -> renewal(length), deadline);
            synchronized (this) {
                if (isGone || (renews && isLost())) {
                    return this;
                }
                Lease lease = isLost() ? new Lease(context, name, token, grant, length, false) : this;
                lease.trust(answer, length);
                return lease;
            }
        } catch (LockLostException e) {
            abandon();
            return this;
        }
    }

    /** Whether it no longer counts as held. A fixed lease, whose length the caller chose, counts to its end. */
    synchronized boolean isOver() {
        return renews ? isLost() : isGone || earliestEnd.hasPassed();
    }

    /** Runs the action when the lease has been lost and the service has surely ended it. */
    void afterRunningOut(Runnable action) {
        lost.thenRun(() -> {
            synchronized (this) {
                Background.TIMER.schedule(action, latestEnd.nanosLeft(), NANOSECONDS);
            }
        });
    }

    /** The hold is gone, or nothing will keep it any more. */
    @Override
    public synchronized CompletableFuture<Void> abandon() {
        isGone = true;
        lose();
        return CompletableFuture.completedFuture(null);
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
        // A re-entry never shortens the lease, and this one must not lengthen it.
        Request reenter =
                request("").field("mode", "shared").field("reenter", true).field("ttl", Wire.millis(SHORTEST));
        try {
            if (session.send(reenter.keyed()).get("fence").getAsLong() == grant.fence()) {
                session.send(fenced("/release").field("mode", "exclusive").keyed());
            } else {
                // The old hold was gone, so the re-entry started a new one.
                abandon();
                session.send(request("/release").keyed());
            }
        } catch (LockLostException | IllegalStateException e) {
            abandon();
        } catch (LockstockException e) {
            if (e.isBusy()) {
                // A holder is never refused, so the hold is gone.
                abandon();
                return;
            }
            Session.LOG.log(Level.WARNING, "Could not downgrade {0}: {1}", name, e.getMessage());
        }
    }

    /** Returns whether the hold lasted until now. */
    boolean release() {
        return release(end());
    }

    CompletableFuture<Void> releaseInBackground() {
        boolean hasLasted = end();
        return Background.run(() -> release(hasLasted));
    }

    private boolean release(boolean hasLasted) {
        // What is lost is not worth a long outage.
        Deadline until = hasLasted ? session.retryDeadline() : Deadline.now();
        try {
            session.send(fenced("/release").field("all", true).keyed(), until);
            // The service has just shown that a fixed lease was still held, whatever the clock says here.
            return hasLasted || !isRenewed();
        } catch (LockLostException e) {
            return hasLasted && !loseUnlessRunOut();
        } catch (LockstockException | IllegalStateException e) {
            Session.LOG.log(Level.WARNING, "Could not release {0}, which will run out: {1}", name, e.getMessage());
            return hasLasted;
        }
    }

    /** The work is over, so the lease no longer has to last. Returns whether it has lasted so far. */
    private synchronized boolean end() {
        boolean hasLasted = !isOver();
        hasEnded = true;
        stopTimer();
        context.closing().remove(this);
        return hasLasted;
    }

    private synchronized Duration left() {
        return Duration.ofNanos(earliestEnd.nanosLeft());
    }

    private synchronized Duration interval() {
        return Deadline.min(ttl.dividedBy(3), LONGEST_INTERVAL);
    }

    private void schedule() {
        if (renews) {
            renewIn(Math.min(interval().toNanos(), sureUntil.nanosLeft() / 3));
        } else {
            loseAtTheEnd();
        }
    }

    private synchronized void renewIn(long nanos) {
        if (renews) {
            setTimer(Math.min(nanos, sureUntil.nanosLeft()), this::startRenewal);
        }
    }

    private synchronized void startRenewal() {
        // Only the thread that locked can unlock, so the lock of a dead one is left to run out.
        if (holder != null && !holder.isAlive()) {
            lose();
        } else if (renews && !hasEnded && !isLost()) {
            loseAtTheEnd();
            Duration length = ttl;
            Background.WORKERS.execute(() -> renew(length));
        }
    }

    private void renew(Duration length) {
        Duration interval = interval();
        try {
            Answer answer = session.tryOnce(renewal(length).timeout(interval));
            synchronized (this) {
                if (!isLost()) {
                    trust(answer, length);
                    renewIn(answer.sentAt().plus(interval).nanosLeft());
                }
            }
        } catch (LockLostException | IllegalStateException e) {
            loseUnlessEnded();
        } catch (LockstockException | InterruptedException e) {
            Session.LOG.log(Level.DEBUG, "Could not renew {0}, and will try again: {1}", name, e.getMessage());
            renewIn(interval.toNanos() / 10);
        }
    }

    /** Counts from when the request was sent, since the service started counting no earlier. */
    private synchronized void trust(Answer answer, Duration asked) {
        long ttlMs = answer.body().get("ttl_ms").getAsLong();
        long sureMs = Math.min(ttlMs, asked.toMillis());
        sureUntil = sureUntil.orLater(answer.sentAt().plus(Duration.ofMillis((long) (sureMs * TRUSTED))));
        earliestEnd = earliestEnd.orLater(answer.sentAt().plus(Duration.ofMillis(sureMs)));
        latestEnd = latestEnd.orLater(Deadline.after(Duration.ofMillis(ttlMs)));
    }

    /** If the lease has been extended meanwhile, the timer is set again. */
    private synchronized void loseAtTheEnd() {
        setTimer(sureUntil.nanosLeft(), () -> {
            synchronized (this) {
                if (!isLost() && !renews) {
                    loseAtTheEnd();
                }
            }
        });
    }

    /** A renewal that the release overtook shows no loss. */
    private synchronized void loseUnlessEnded() {
        if (!hasEnded) {
            abandon();
        }
    }

    /** A lease that ran out during a slow release had outlasted the work. Returns whether it was lost. */
    private synchronized boolean loseUnlessRunOut() {
        if (!(renews ? sureUntil : earliestEnd).hasPassed()) {
            abandon();
        }
        return isGone;
    }

    private synchronized void lose() {
        if (!isLost) {
            isLost = true;
            stopTimer();
            context.closing().remove(this);
            lost.completeAsync(() -> null, Background.WORKERS);
        }
    }

    private void setTimer(long nanos, Runnable action) {
        stopTimer();
        if (!hasEnded && !isLost) {
            timer = Background.TIMER.schedule(action, nanos, NANOSECONDS);
        }
    }

    private void stopTimer() {
        if (timer != null) {
            timer.cancel(false);
        }
    }

    private Request renewal(Duration length) {
        return fenced("/renew").field("ttl", Wire.millis(length));
    }

    private Request fenced(String action) {
        return request(action).field("fence", grant.fence());
    }

    private Request request(String action) {
        return new Request("POST", "/locks/" + Wire.segment(name) + action).header(Request.TOKEN, token);
    }
}
