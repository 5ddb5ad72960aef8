package lockstock;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The permits that one client holds. They belong to no thread. */
final class Permits {
    private final Map<String, List<Lease>> held = new HashMap<>();

    synchronized void add(String name, List<Lease> permits) {
        held.computeIfAbsent(name, absent -> new ArrayList<>()).addAll(permits);
    }

    synchronized List<Lease> of(String name) {
        return List.copyOf(held.getOrDefault(name, List.of()));
    }

    /** Lost permits go first, so that the work which goes on keeps those that are good. */
    synchronized List<Lease> remove(String name, int count) {
        List<Lease> permits = of(name);
        if (count > permits.size()) {
            throw new IllegalStateException("This client holds " + permits.size() + " permits of " + name
                    + " and cannot release " + count + ". To make more, use addPermits");
        }
        List<Lease> removed = Stream.concat(permits.stream().filter(Lease::isLost), permits.stream())
                .distinct()
                .limit(count)
                .toList();
        held.computeIfPresent(name, (same, rest) -> {
            rest.removeAll(removed);
            return rest.isEmpty() ? null : rest;
        });
        return removed;
    }
}
