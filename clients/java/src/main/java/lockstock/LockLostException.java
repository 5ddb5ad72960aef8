package lockstock;

/** The hold was evicted, or its lease may have ended. Somebody else may have the lock. */
public final class LockLostException extends IllegalMonitorStateException {
    private static final long serialVersionUID = 1;

    LockLostException(String message) {
        super(message);
    }
}
