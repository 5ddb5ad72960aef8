package lockstock;

import java.time.Duration;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** How a lock is asked for. It is immutable: each method returns a copy. */
public final class LockOptions {
    final Duration ttl;
    final Map<String, Object> fields;
    /** Whether the lease is left to run out, and not renewed. */
    final boolean isFixed;

    public LockOptions() {
        this(Duration.ofSeconds(30), Map.of(), false);
    }

    private LockOptions(Duration ttl, Map<String, Object> fields, boolean isFixed) {
        this.ttl = ttl;
        this.fields = fields;
        this.isFixed = isFixed;
    }

    /** The lease that is renewed: how long the lock outlives a holder that dies. 30 s unless given. */
    public LockOptions ttl(Duration ttl) {
        return new LockOptions(ttl, fields, isFixed);
    }

    /** The label that others see. This process and thread unless given. */
    public LockOptions owner(String owner) {
        return with("owner", owner);
    }

    /** From -100 to 100. Higher waits ahead of lower. */
    public LockOptions priority(int priority) {
        return with("priority", priority);
    }

    /** Such as a pipeline's number. If a higher one waits or was granted: {@link LockstockException.Outdated}. */
    public LockOptions sequence(long sequence) {
        return with("sequence", sequence);
    }

    /** How long this name's events are kept from now on. */
    public LockOptions history(Duration history) {
        return with("history", Wire.millis(history));
    }

    public LockOptions overrideFreeze() {
        return with("override_freeze", true);
    }

    /** A lease that is not positive asks for renewals. */
    LockOptions lease(long lease, TimeUnit unit) {
        return lease > 0 ? new LockOptions(Duration.ofNanos(unit.toNanos(lease)), fields, true) : this;
    }

    boolean asksTheSameAs(LockOptions other) {
        return ttl.equals(other.ttl) && fields.equals(other.fields);
    }

    private LockOptions with(String name, Object value) {
        return new LockOptions(ttl, Wire.with(fields, name, value), isFixed);
    }
}
