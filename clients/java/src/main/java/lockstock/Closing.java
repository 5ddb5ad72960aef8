package lockstock;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** The waits and leases that closing a client has to end. */
final class Closing {
    interface Open {
        /** Completes when the service has been told whatever it needs to know. */
        CompletableFuture<Void> abandon();
    }

    private final Set<Open> open = new HashSet<>();
    private volatile boolean hasBegun;

    void refuseIfBegun() {
        if (hasBegun) {
            throw new IllegalStateException("The client is closed");
        }
    }

    synchronized void add(Open item) {
        refuseIfBegun();
        open.add(item);
    }

    synchronized void remove(Open item) {
        open.remove(item);
    }

    List<CompletableFuture<Void>> begin() {
        List<Open> items;
        synchronized (this) {
            hasBegun = true;
            items = List.copyOf(open);
        }
        return items.stream().map(Open::abandon).toList();
    }
}
