package lockstock;

import java.time.Instant;
import java.util.List;

public record Reservation(String id, String state, List<Line> items, String buyer, long version, Instant expiresAt) {
    public record Line(String sku, long amount, long refunded) {}
}
