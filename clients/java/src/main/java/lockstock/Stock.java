package lockstock;

/** A SKU's counts. {@code perBuyer} is null without a cap. {@code oversold} is how far a count was below 0. */
public record Stock(
        String sku, long quantity, long reserved, long available, Long perBuyer, long version, long oversold) {}
