package lockstock;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Sales, carts, refunds and movements. Every change is repeated through an outage under one idempotency key. */
public final class Inventory {
    private static final int SKUS_PER_READ = 100;
    /** Common proxies refuse a URL of more than 8 KiB. */
    private static final int QUERY_BYTES = 7000;

    private final Session session;

    Inventory(Session session) {
        this.session = session;
    }

    public Stock get(String sku) {
        return send(new Request("GET", stock(sku)), Stock.class);
    }

    /** Those of these SKUs that exist, in this order. They are read up to 100 at a time, each batch as of one instant. */
    public List<Stock> getAll(Collection<String> skus) {
        Map<String, Stock> found = new HashMap<>();
        for (List<String> batch : batches(skus)) {
            StockPage page = send(new Request("GET", "/stock").field("sku", batch), StockPage.class);
            page.items().forEach(item -> found.put(item.sku(), item));
        }
        return skus.stream().map(found::get).filter(Objects::nonNull).toList();
    }

    /** The SKUs that start with {@code prefix}, which may be empty, sorted by name. Each page is read when it is needed. */
    public Iterable<Stock> list(String prefix) {
        return list(prefix, new Request("GET", "/stock"));
    }

    /** Only those with at most so many available. 0 lists what is sold out. */
    public Iterable<Stock> list(String prefix, long maxAvailable) {
        return list(prefix, new Request("GET", "/stock").field("max_available", maxAvailable));
    }

    private Iterable<Stock> list(String prefix, Request filtered) {
        Request all = filtered.field("limit", 1000);
        Request first = prefix.isEmpty() ? all : all.field("prefix", prefix);
        return () -> Stream.iterate(send(first, StockPage.class), Objects::nonNull, page -> pageAfter(page, first))
                .flatMap(page -> page.items().stream())
                .iterator();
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
        return send(request, StockPage.class).items();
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

    /** For {@link Movements#after}, to get only what happens from now on. It is 0 while the ledger is empty. */
    public long newestMovementId() {
        Request newest =
                new Request("GET", "/movements").field("newest_first", true).field("limit", 1);
        return session.send(newest).get("next_after").getAsLong();
    }

    private StockPage pageAfter(StockPage page, Request first) {
        return page.nextCursor() == null ? null : send(first.field("cursor", page.nextCursor()), StockPage.class);
    }

    private static List<List<String>> batches(Collection<String> skus) {
        List<List<String>> batches = new ArrayList<>();
        List<String> batch = null;
        int bytes = 0;
        for (String sku : new LinkedHashSet<>(skus)) {
            int size = Wire.segment(sku).length();
            if (batch == null || batch.size() == SKUS_PER_READ || bytes + size > QUERY_BYTES) {
                batch = new ArrayList<>();
                batches.add(batch);
                bytes = 0;
            }
            batch.add(sku);
            bytes += size;
        }
        return batches;
    }

    private <T> T send(Request request, Class<T> view) {
        return Wire.JSON.fromJson(session.send(request), view);
    }

    /** In sorted order, since a map's own may differ between processes, and a key needs the same fields each time. */
    private static Change withLines(Change change, Map<String, ? extends Number> counts, String field) {
        var lines = new TreeMap<>(counts)
                .entrySet().stream()
                        .map(it -> Map.of(
                                "sku",
                                it.getKey(),
                                field,
                                new BigDecimal(it.getValue().toString())));
        return change.field("items", lines.toList());
    }

    private static String stock(String sku) {
        return "/stock/" + Wire.segment(sku);
    }

    private static String reservation(String id) {
        return "/reservations/" + Wire.segment(id);
    }
}
