package lockstock;

import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;

class LeaseTest extends WithService {
    @Test
    void aNestedLeaseLengthensAndNeverShortens() throws Exception {
        FencedLock lock = client.getLock("nested");
        lock.lock(2, SECONDS);
        lock.lock(60, SECONDS);
        lock.lock(1, SECONDS);
        assertFalse(rival.getLock("nested").tryLock(3, SECONDS));
        assertTrue(ttlMs("nested") > 30_000);
        assertFalse(lock.getHold().isLost());
        assertEquals(3, lock.getHoldCount());
    }

    @Test
    void aNestedLockWithoutALeaseIsRenewedUntilItsUnlock() throws Exception {
        FencedLock lock = client.getLock("nested-renewed").with(BRIEF);
        lock.lock(1, SECONDS);
        lock.lock();
        assertFalse(rival.getLock("nested-renewed").tryLock(3, SECONDS));
        lock.unlock();
        assertTrue(rival.getLock("nested-renewed").tryLock(20, SECONDS));
    }

    @Test
    void aReadLeaseOutlastsTheRenewedWriteAndIsNotRenewedItself() throws Exception {
        FencedReadWriteLock lock = client.getReadWriteLock("nested-read").with(BRIEF);
        lock.writeLock().lock();
        lock.readLock().lock(5, SECONDS);
        lock.writeLock().unlock();
        assertTrue(ttlMs("nested-read") > 2000);
        assertTrue(rival.getLock("nested-read").tryLock(20, SECONDS));
    }

    @Test
    void theLastTenthOfAFixedLeaseIsStillHeld() throws Exception {
        FencedLock unlocked = client.getLock("late-unlock");
        FencedLock extended = client.getLock("late-reentry");
        unlocked.lock(10, SECONDS);
        extended.lock(10, SECONDS);
        Hold hold = extended.getHold();
        hold.whenLost().get();

        assertTrue(unlocked.isHeldByCurrentThread());
        unlocked.unlock();
        assertFalse(unlocked.isLocked());
        extended.lock(60, SECONDS);
        assertEquals(hold.fence(), extended.getHold().fence());
        assertEquals(2, extended.getHoldCount());
        assertFalse(extended.getHold().isLost());
    }

    @Test
    void unlockingAFixedLeaseThatHasEndedThrows() throws Exception {
        FencedLock lock = client.getLock("ended");
        lock.lock(1, SECONDS);
        assertTrue(rival.getLock("ended").tryLock(20, SECONDS));
        assertThrows(IllegalMonitorStateException.class, lock::unlock);
        assertTrue(lock.isLocked());

        FencedLock evicted = client.getLock("ended-early");
        evicted.lock(1, MINUTES);
        evict("ended-early");
        assertThrows(LockLostException.class, evicted::unlock);
    }
}
