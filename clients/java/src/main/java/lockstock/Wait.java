package lockstock;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import lockstock.LockstockException.OutcomeUnknown;
import lockstock.LockstockException.Unavailable;
import lockstock.Session.Answer;

/** Keeps a call that was given a time to wait from lasting much longer, even if the service hangs. */
final class Wait {
    /** How long after the end of a wait an answer may still come. */
    static final Duration GRACE = Duration.ofMillis(1500);
    /** Longer than any pause between two tries, so a try that has this long and uses it all got no answer. */
    private static final Duration SILENT_AFTER = Duration.ofMillis(1250);

    /** The wait ended while the service said nothing. Public methods return false for it. */
    @SuppressWarnings("serial")
    static final class Silence extends RuntimeException {}

    /** A process that has had no answer yet must first load its HTTP classes, so it gets twice the grace. */
    private static volatile boolean isWarm;

    private Wait() {}

    /** Repeats a request through an outage. A service that refuses connections or says 503 is still an error. */
    static Answer insist(Session session, Supplier<Request> nextTry, Deadline deadline) throws InterruptedException {
        Deadline cutOff = deadline.orLater(Deadline.now()).plus(isWarm ? GRACE : GRACE.multipliedBy(2));
        AtomicBoolean hadTime = new AtomicBoolean();
        Supplier<Request> limited = () -> {
            hadTime.set(cutOff.nanosLeft() > SILENT_AFTER.toNanos());
            return nextTry.get().cutOff(cutOff);
        };
        try {
            Answer answer = session.insist(limited, deadline);
            isWarm = true;
            return answer;
        } catch (Unavailable | OutcomeUnknown e) {
            if (!hadTime.get() || !cutOff.hasPassed()) {
                throw e;
            }
            Session.LOG.log(Level.WARNING, "A wait ended without an answer: {0}", e.getMessage());
            throw new Silence();
        }
    }

    /** The same for a waiter, who keeps to the client's pace. */
    static Answer inTurn(Context context, Supplier<Request> nextTry, Deadline deadline) throws InterruptedException {
        try (Pace.Tries tries = context.pace().new Tries(nextTry, deadline)) {
            return insist(context.session(), tries, deadline);
        }
    }

    /** For the first request of a call. Even a wait without end gives up on an address that does not answer that. */
    static Answer begin(Context context, Supplier<Request> nextTry, Deadline deadline) throws InterruptedException {
        if (deadline != Deadline.NEVER) {
            return inTurn(context, nextTry, deadline);
        }
        try (Pace.Tries tries = context.pace().new Tries(nextTry, deadline)) {
            Answer answer = context.session().insist(tries, context.session().retryDeadline());
            isWarm = true;
            return answer;
        }
    }

    /** Until when a call that failed waits for what it gives back. */
    static Deadline toTidyUp(Deadline deadline) {
        return deadline.orEarlier(Deadline.now()).plus(GRACE);
    }
}
