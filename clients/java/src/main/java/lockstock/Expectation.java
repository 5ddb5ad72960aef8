package lockstock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static lockstock.Shape.BOOLEAN;
import static lockstock.Shape.INSTANT;
import static lockstock.Shape.INT;
import static lockstock.Shape.LONG;
import static lockstock.Shape.OBJECT;
import static lockstock.Shape.TEXT;
import static lockstock.Shape.listOf;
import static lockstock.Shape.text;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.net.URLDecoder;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What the answer to a request must look like to be believed: whole, and about what was asked for. */
final class Expectation {
    private static final Shape HOLD = OBJECT.with(LONG, "fence", "ttl_ms", "count")
            .with(TEXT, "mode")
            .with(INT.orNone(), "slot")
            .with(listOf(TEXT).orNone(), "members");
    private static final Shape LOCK = OBJECT.with(BOOLEAN, "locked")
            .with(TEXT.orNone(), "mode")
            .with(INT.orNone(), "slots")
            .with(LONG, "holder_count", "waiter_count")
            .with(listOf(HOLD), "holders");
    private static final Shape POOL =
            OBJECT.with(listOf(OBJECT.with(TEXT, "name").with(BOOLEAN, "held")), "members");
    private static final Shape LATCH = OBJECT.with(LONG, "remaining", "ttl_ms").with(BOOLEAN, "open");
    private static final Shape STOCK = OBJECT.with(TEXT, "sku")
            .with(LONG, "quantity", "reserved", "available", "version")
            .with(LONG.orNone(), "per_buyer");
    private static final Shape RESERVATION = OBJECT.with(TEXT, "state")
            .with(listOf(OBJECT.with(TEXT, "sku").with(LONG, "amount", "refunded")), "items")
            .with(TEXT.orNone(), "buyer")
            .with(LONG, "version")
            .with(INSTANT, "expires_at");
    private static final Shape MOVEMENT = OBJECT.with(TEXT, "type")
            .with(LONG, "id", "quantity_change", "reserved_change", "quantity", "reserved")
            .with(TEXT.orNone(), "reservation", "buyer", "reference", "reason", "actor")
            .with(INSTANT, "at");
    private static final Shape SHORTAGE = OBJECT.with(LONG, "available", "requested");

    private final Request request;

    // The parts of a path such as /stock/mug/decrement. The name is null if the path has none.
    private final String kind;
    private final String name;
    private final String action;

    Expectation(Request request) {
        String[] parts = request.path().split("/");
        this.request = request;
        this.kind = parts[1];
        this.name = parts.length > 2 ? URLDecoder.decode(parts[2], UTF_8) : null;
        this.action = parts.length > 3 ? parts[3] : "";
    }

    boolean isSuccess(int status, JsonElement body) {
        boolean hasNoBody = request.method().equals("DELETE") && !kind.equals("reservations") && !kind.equals("locks");
        return hasNoBody
                ? status == 204
                : success().with(listOf(TEXT).orNone(), "warnings").fits(body);
    }

    boolean isRefusal(JsonObject problem) {
        Shape sku = kind.equals("stock") ? exactly(name) : TEXT;
        Shape view = OBJECT.with(kind.equals("stock") ? TEXT : exactly(name), "name");
        Shape details =
                switch (problem.get("code").getAsString()) {
                    case "outdated" -> OBJECT.with(LONG, "latest");
                    case "insufficient_stock" -> OBJECT.with(listOf(SHORTAGE.with(sku, "sku")), "short");
                    default -> OBJECT;
                };
        return details.with(sku.orNone(), "sku")
                .with(view.orNone(), "lock", "latch")
                .fits(problem);
    }

    private Shape success() {
        return switch (kind) {
            case "locks" -> lock().with(exactly(name), "name");
            case "pools" -> (action.equals("acquire") ? grant() : POOL).with(exactly(name), "name");
            case "latches" -> latch().with(exactly(name), "name");
            case "stock" -> name == null ? stockPage() : STOCK.with(exactly(name), "sku");
            case "stock-adjustments" ->
                covering(list("items").stream()
                        .map(line -> ((Map<?, ?>) line).get("sku"))
                        .toList());
            case "reservations" -> RESERVATION.with(exactly(name), "id");
            case "movements" ->
                OBJECT.with(listOf(MOVEMENT.with(exactly(request.fields().get("sku")), "sku")), "items")
                        .with(LONG, "next_after")
                        .with(BOOLEAN, "has_more");
            default -> OBJECT;
        };
    }

    private Shape lock() {
        if (request.method().equals("GET")) {
            return LOCK;
        }
        return switch (request.method().equals("DELETE") ? "release" : action) {
            case "release" -> OBJECT.with(LONG, "count");
            case "evict" -> OBJECT.with(LONG, "evicted");
            default -> grant();
        };
    }

    /** A grant of the same name to another token is somebody else's. */
    private Shape grant() {
        return HOLD.with(exactly(request.headers().get(Request.TOKEN)), "token");
    }

    /** A wait succeeds only when the latch is open. */
    private Shape latch() {
        return action.equals("wait") ? LATCH.with(JsonElement::getAsBoolean, "open") : LATCH;
    }

    private Shape stockPage() {
        if (request.fields().containsKey("sku")) {
            return covering(list("sku"));
        }
        String prefix = (String) request.fields().getOrDefault("prefix", "");
        return OBJECT.with(listOf(STOCK.with(text(sku -> sku.startsWith(prefix)), "sku")), "items")
                .with(cursor -> cursor != null && TEXT.orNone().fits(cursor), "next_cursor");
    }

    /** Each of these SKUs is shown or is said to be missing, and no other is. */
    private static Shape covering(List<?> skus) {
        Shape views = OBJECT.with(listOf(STOCK), "items").with(listOf(TEXT).orNone(), "missing");
        return body -> views.fits(body)
                && Wire.JSON.fromJson(body, StockPage.class).skus().equals(Set.copyOf(skus));
    }

    private List<?> list(String field) {
        return (List<?>) request.fields().get(field);
    }

    /** Any text, if the request names none. */
    private static Shape exactly(Object expected) {
        return expected == null ? TEXT : text(expected::equals);
    }
}
