package lockstock;

/** A SKU's counts. {@code perBuyer} is null without a cap. */
public record Stock(String sku, long quantity, long reserved, long available, Long perBuyer, long version) {}
