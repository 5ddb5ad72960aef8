package lockstock;

import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** An answer with several SKUs. Only {@code items} is never null. */
record StockPage(List<Stock> items, List<String> missing, String nextCursor) {
    /** All that it names, whether they exist or not. */
    Set<String> skus() {
        Set<String> skus = new HashSet<>(Objects.requireNonNullElse(missing, List.of()));
        items.forEach(item -> skus.add(item.sku()));
        return skus;
    }
}
