package lockstock;

import java.time.Duration;

/** An instant on the monotonic clock. */
record Deadline(long nanoTime) {
    /** Far enough for any wait, and near enough not to overflow. */
    private static final Duration CENTURY = Duration.ofDays(36_500);
    /** The wait of one request: under the idle limit of common proxies. */
    private static final long LONGEST_POLL_MS = 20_000;

    static final Deadline NEVER = after(CENTURY);

    static Deadline now() {
        return new Deadline(System.nanoTime());
    }

    static Deadline after(Duration wait) {
        return now().plus(wait.isNegative() ? Duration.ZERO : min(wait, CENTURY));
    }

    static Duration min(Duration a, Duration b) {
        return a.compareTo(b) < 0 ? a : b;
    }

    Deadline plus(Duration duration) {
        return new Deadline(nanoTime + duration.toNanos());
    }

    Deadline orEarlier(Deadline other) {
        return other.nanoTime - nanoTime < 0 ? other : this;
    }

    Deadline orLater(Deadline other) {
        return other.nanoTime - nanoTime > 0 ? other : this;
    }

    long nanosLeft() {
        return nanoTime - System.nanoTime();
    }

    boolean hasPassed() {
        return nanosLeft() <= 0;
    }

    Duration nextPoll() {
        return Duration.ofMillis(hasPassed() ? 0 : Math.min(nanosLeft() / 1_000_000 + 1, LONGEST_POLL_MS));
    }
}
