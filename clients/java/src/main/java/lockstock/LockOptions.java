package lockstock;

import java.time.Duration;
import java.util.Map;

/** How a lock is asked for. It is immutable: each method returns a copy. */
public final class LockOptions {
    final Duration ttl;
    final Map<String, Object> fields;

    public LockOptions() {
        this(Duration.ofSeconds(30), Map.of());
    }

    private LockOptions(Duration ttl, Map<String, Object> fields) {
        this.ttl = ttl;
        this.fields = fields;
    }

    /** The lease that is renewed: how long the lock outlives a holder that dies. 30 s unless given. */
    public LockOptions ttl(Duration ttl) {
        return new LockOptions(ttl, fields);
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

    private LockOptions with(String name, Object value) {
        return new LockOptions(ttl, Wire.with(fields, name, value));
    }
}
