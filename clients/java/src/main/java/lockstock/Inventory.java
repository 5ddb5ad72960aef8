package lockstock;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Sales, carts, refunds and movements. Every change is repeated through an outage under one idempotency key. */
public final class Inventory {
    private record Stocks(List<Stock> items) {}

    private final Session session;

    Inventory(Session session) {
        this.session = session;
    }

    public Stock get(String sku) {
        return send(new Request("GET", stock(sku)), Stock.class);
    }

    public Stock set(String sku, long quantity) {
        return set(sku, quantity, new Change());
    }

    /** Creates or overwrites a SKU. */
    public Stock set(String sku, long quantity, Change change) {
        return send(change.field("quantity", quantity).request("PUT", stock(sku)), Stock.class);
    }

    public Stock decrement(String sku, long amount) {
        return decrement(sku, amount, new Change());
    }

    /** Sells, or throws {@link LockstockException.InsufficientStock}. */
    public Stock decrement(String sku, long amount, Change change) {
        return send(change.field("amount", amount).request("POST", stock(sku) + "/decrement"), Stock.class);
    }

    public Stock increment(String sku, long amount) {
        return increment(sku, amount, new Change());
    }

    public Stock increment(String sku, long amount, Change change) {
        return send(change.field("amount", amount).request("POST", stock(sku) + "/increment"), Stock.class);
    }

    /** Adds a signed number to each SKU, all or none: a delivery, a breakage or a transfer. */
    public List<Stock> adjust(Map<String, ? extends Number> changes, Change change) {
        Request request = withLines(change, changes, "change").request("POST", "/stock-adjustments");
        return send(request, Stocks.class).items();
    }

    /** Holds a basket, all or none. */
    public Reservation reserve(Map<String, ? extends Number> items, Change change) {
        return send(withLines(change, items, "amount").request("POST", "/reservations"), Reservation.class);
    }

    /** Replaces the lines of the reservation with your own id, and starts its ttl again. */
    public Reservation setCart(String id, Map<String, ? extends Number> items, Change change) {
        return send(withLines(change, items, "amount").request("PUT", reservation(id)), Reservation.class);
    }

    public Reservation getReservation(String id) {
        return send(new Request("GET", reservation(id)), Reservation.class);
    }

    public Reservation renewReservation(String id, Duration ttl) {
        return send(new Request("POST", reservation(id) + "/renew").field("ttl", Wire.millis(ttl)), Reservation.class);
    }

    public Reservation commit(String id) {
        return commit(id, new Change());
    }

    public Reservation commit(String id, Change change) {
        return send(change.request("POST", reservation(id) + "/commit"), Reservation.class);
    }

    /** Sells these items of a reservation, and frees the rest. */
    public Reservation commit(String id, Map<String, ? extends Number> items, Change change) {
        return commit(id, withLines(change, items, "amount"));
    }

    public Reservation cancel(String id) {
        return cancel(id, new Change());
    }

    public Reservation cancel(String id, Change change) {
        return send(change.request("DELETE", reservation(id)), Reservation.class);
    }

    /** Returns all that is left of a committed reservation. Each {@code refund} id counts once. */
    public Reservation refund(String id, String refund, Change change) {
        return send(change.field("refund", refund).request("POST", reservation(id) + "/refund"), Reservation.class);
    }

    public Reservation refund(String id, String refund, Map<String, ? extends Number> items, Change change) {
        return refund(id, refund, withLines(change, items, "amount"));
    }

    public Movements movements() {
        return new Movements(session);
    }

    private <T> T send(Request request, Class<T> view) {
        return Wire.JSON.fromJson(session.send(request), view);
    }

    /** In sorted order, since a map's own may differ between processes, and a key needs the same fields each time. */
    private static Change withLines(Change change, Map<String, ? extends Number> counts, String field) {
        var lines =
                new TreeMap<>(counts).entrySet().stream().map(it -> Map.of("sku", it.getKey(), field, it.getValue()));
        return change.field("items", lines.toList());
    }

    private static String stock(String sku) {
        return "/stock/" + Wire.segment(sku);
    }

    private static String reservation(String id) {
        return "/reservations/" + Wire.segment(id);
    }
}
