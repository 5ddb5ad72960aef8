package lockstock;

import java.util.concurrent.locks.ReadWriteLock;

/** A writer may take the read lock too, and so downgrade. A reader that asks to write is refused at once. */
public record FencedReadWriteLock(FencedLock readLock, FencedLock writeLock) implements ReadWriteLock {
    /** The same locks, asked for with these options. */
    public FencedReadWriteLock with(LockOptions options) {
        return new FencedReadWriteLock(readLock.with(options), writeLock.with(options));
    }
}
