package lockstock;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Semaphore;

/**
 * Of the threads that ask for the same thing, only the first 100 queue at the service, where each needs a connection.
 * The others wait here, in order.
 */
final class Lines {
    private static final class Line {
        final Semaphore front = new Semaphore(100, true);
        int length;
    }

    private final Map<Object, Line> lines = new HashMap<>();

    /** What to run on leaving the front, or null if the caller did not get there in time. */
    Runnable reachFront(Object wanted, Deadline deadline) throws InterruptedException {
        Line line = join(wanted);
        boolean isInFront = false;
        try {
            isInFront = line.front.tryAcquire(deadline.nanosLeft(), NANOSECONDS);
        } finally {
            if (!isInFront) {
                leave(wanted, line);
            }
        }
        if (!isInFront) {
            return null;
        }
        return () -> {
            line.front.release();
            leave(wanted, line);
        };
    }

    private synchronized Line join(Object wanted) {
        Line line = lines.computeIfAbsent(wanted, absent -> new Line());
        line.length++;
        return line;
    }

    private synchronized void leave(Object wanted, Line line) {
        if (--line.length == 0) {
            lines.remove(wanted);
        }
    }
}
