package lockstock;

import java.time.Duration;
import java.time.Instant;
import java.util.Map;

/** The optional parts of a change to stock. It is immutable: each method returns a copy. */
public final class Change {
    private final Map<String, Object> fields;
    private final Map<String, String> headers;

    public Change() {
        this(Map.of(), Map.of());
    }

    private Change(Map<String, Object> fields, Map<String, String> headers) {
        this.fields = fields;
        this.headers = headers;
    }

    /** Such as an order number. Calls with one key have one effect within the service's idempotency window. */
    public Change key(String key) {
        return header(Request.KEY, Wire.headerText("key", key));
    }

    public Change reference(String reference) {
        return field("reference", reference);
    }

    public Change reason(String reason) {
        return field("reason", reason);
    }

    /** For a decrement, an increment, a reservation or a cart. */
    public Change buyer(String buyer) {
        return field("buyer", buyer);
    }

    /** For a reservation or a cart: how long it is held. */
    public Change ttl(Duration ttl) {
        return field("ttl", Wire.millis(ttl));
    }

    /** For a SKU, a cart or a commit: only if it still has this version. Commit the one that was paid for. */
    public Change ifVersion(long version) {
        return header("If-Match", "\"" + version + "\"");
    }

    /** For a set, a decrement, an increment or an adjustment: {@link LockLostException} unless the hold stands. */
    public Change under(Hold hold) {
        return field("lock", hold.first.name).header(Request.TOKEN, hold.first.token);
    }

    /** For a set: the cap on what one buyer takes. */
    public Change perBuyer(long cap) {
        return field("per_buyer", cap);
    }

    /** For a set: when the quantity was true. The changes since then are added to it. */
    public Change countedAt(Instant instant) {
        return field("counted_at", instant.toString());
    }

    /** For a set or an adjustment: lets the quantity fall below what is reserved. */
    public Change allowShortfall() {
        return field("allow_shortfall", true);
    }

    /** For a reservation: sells it at once. */
    public Change commit() {
        return field("commit", true);
    }

    /** For a commit: also sells an expired reservation whose units are available. */
    public Change late() {
        return field("late", true);
    }

    /** For a refund: puts no units back on sale, as for damaged goods. */
    public Change noRestock() {
        return field("restock", false);
    }

    Change field(String name, Object value) {
        return new Change(Wire.with(fields, name, value), headers);
    }

    Request request(String method, String path) {
        return new Request(method, path, fields, headers, Request.ANSWER_TIME).keyed();
    }

    private Change header(String name, String value) {
        return new Change(fields, Wire.with(headers, name, value));
    }
}
