package lockstock;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.concurrent.CancellationException;

/** Each movement once, oldest first. It is immutable: each method returns a copy. */
public final class Movements implements Iterable<Movement> {
    private record Page(List<Movement> items, long nextAfter, boolean hasMore) {}

    private final Session session;
    private final Request start;
    private final boolean follows;

    Movements(Session session) {
        this(session, new Request("GET", "/movements").field("limit", 1000), false);
    }

    private Movements(Session session, Request start, boolean follows) {
        this.session = session;
        this.start = start;
        this.follows = follows;
    }

    /** Resumes after the movement with this id. */
    public Movements after(long id) {
        return new Movements(session, start.field("after", id), follows);
    }

    public Movements ofSku(String sku) {
        return new Movements(session, start.field("sku", sku), follows);
    }

    public Movements ofReservation(String id) {
        return new Movements(session, start.field("reservation", id), follows);
    }

    /** Such as {@code commit} or {@code refund}. */
    public Movements ofType(String type) {
        return new Movements(session, start.field("type", type), follows);
    }

    public Movements since(Instant instant) {
        return new Movements(session, start.field("since", instant.toString()), follows);
    }

    /** Only those before then. */
    public Movements until(Instant instant) {
        return new Movements(session, start.field("until", instant.toString()), follows);
    }

    /** Waits for more, through any outage. An interrupt ends it with a {@link CancellationException}. */
    public Movements follow() {
        return new Movements(session, start, true);
    }

    @Override
    public Iterator<Movement> iterator() {
        return new Reader();
    }

    private final class Reader implements Iterator<Movement> {
        private final Deque<Movement> unread = new ArrayDeque<>();
        private Request next = start;
        private boolean waits;

        @Override
        public boolean hasNext() {
            while (unread.isEmpty()) {
                Page page = nextPage();
                unread.addAll(page.items());
                next = next.field("after", page.nextAfter());
                waits = follows;
                // A page for one SKU can be empty though more follows.
                if (!follows && !page.hasMore()) {
                    break;
                }
            }
            return !unread.isEmpty();
        }

        @Override
        public Movement next() {
            if (!hasNext()) {
                throw new NoSuchElementException();
            }
            return unread.remove();
        }

        private Page nextPage() {
            Request request = waits ? next.waiting("wait", Deadline.NEVER.nextPoll()) : next;
            try {
                var answer = session.insist(() -> request, waits ? Deadline.NEVER : session.retryDeadline());
                return Wire.JSON.fromJson(answer.body(), Page.class);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new CancellationException("Interrupted while reading movements");
            }
        }
    }
}
