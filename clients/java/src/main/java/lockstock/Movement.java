package lockstock;

import java.time.Instant;

/** One change to a SKU's counts. The texts after {@code reserved} may be null. */
public record Movement(
        long id,
        String sku,
        String type,
        long quantityChange,
        long reservedChange,
        long quantity,
        long reserved,
        String reservation,
        String buyer,
        String reference,
        String reason,
        String actor,
        String refund,
        Instant at) {}
