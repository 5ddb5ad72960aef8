package lockstock;

import static java.util.stream.Collectors.toUnmodifiableMap;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** A thread's hold of a lock, or a client's permits of a semaphore. Any thread may read it. */
public final class Hold {
    private final List<Lease> leases;
    final Lease first;

    Hold(List<Lease> leases) {
        this.leases = leases;
        this.first = leases.get(0);
    }

    /** Greater than that of every earlier grant. Of several names, it is that of the first in sorted order. */
    public long fence() {
        return first.grant.fence();
    }

    public Map<String, Long> fences() {
        return leases.stream().collect(toUnmodifiableMap(lease -> lease.name, lease -> lease.grant.fence(), Math::min));
    }

    /** Null unless the lock has slots. */
    public Integer slot() {
        return first.grant.slot();
    }

    /** Empty unless the lock is a pool. */
    public List<String> members() {
        return List.copyOf(Objects.requireNonNullElse(first.grant.members(), List.of()));
    }

    /** True before the lease can have ended, or when an eviction is noticed: stop the work. */
    public boolean isLost() {
        return leases.stream().anyMatch(Lease::isLost);
    }

    /** Completes on a background thread when the hold is lost. */
    public CompletableFuture<Void> whenLost() {
        CompletableFuture<Void> any = new CompletableFuture<>();
        leases.forEach(lease -> lease.lost.thenAccept(any::complete));
        return any;
    }
}
