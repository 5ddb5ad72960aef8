package lockstock;

import com.google.gson.JsonArray;
import java.util.List;
import lockstock.LockstockException.NotFound;

/** The list of a pool's members. A semaphore keeps its number of permits there. */
final class Pool {
    static final int LARGEST = 1000;

    /** The service has no empty pool, so one with this member alone stands for a semaphore without permits. */
    private static final String NO_PERMITS = "no-permits";

    private final Session session;
    private final String path;

    Pool(Session session, String name) {
        this.session = session;
        this.path = "/pools/" + Wire.segment(name);
    }

    /** Null if there is no such pool. */
    Integer size() {
        return Session.uninterruptibly(() -> size(() -> session.insist(this::view, session.retryDeadline())));
    }

    Integer size(Session.Interruptible<Session.Answer> read) throws InterruptedException {
        try {
            JsonArray members = read.call().body().getAsJsonArray("members");
            String first = members.get(0).getAsJsonObject().get("name").getAsString();
            return members.size() == 1 && first.equals(NO_PERMITS) ? 0 : members.size();
        } catch (NotFound e) {
            return null;
        }
    }

    Request view() {
        return new Request("GET", path);
    }

    void setSize(long size) {
        if (size < 0 || size > LARGEST) {
            throw new IllegalArgumentException("A semaphore has from 0 to 1,000 permits, and not " + size);
        } else if (size == 0) {
            setMembers(List.of(NO_PERMITS));
        } else {
            session.send(new Request("PUT", path).field("size", size).keyed());
        }
    }

    void setMembers(List<String> members) {
        session.send(new Request("PUT", path).field("members", members).keyed());
    }

    /** Returns whether it existed. */
    boolean delete() {
        boolean exists = size() != null;
        if (exists) {
            session.send(new Request("DELETE", path).keyed());
        }
        return exists;
    }
}
