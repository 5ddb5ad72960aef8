package lockstock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.Lock;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

class FencedLockTest extends WithService {
    @Test
    void aThreadReentersThroughAnyObjectOfTheName() throws Exception {
        FencedLock lock = client.getLock("reentrant");
        lock.lock();
        client.getMultiLock("reentrant", "beside").lock();
        assertEquals(2, lock.getHoldCount());
        assertFalse(elsewhere(lock::isHeldByCurrentThread));
        elsewhere(() -> assertThrows(IllegalMonitorStateException.class, lock::unlock));

        client.getMultiLock("beside", "reentrant").unlock();
        assertFalse(isFreeForOthers(lock));
        assertFalse(client.getLock("beside").isLocked());
        lock.unlock();
        assertTrue(isFreeForOthers(lock));
        assertThrows(IllegalMonitorStateException.class, lock::unlock);
    }

    @Test
    void aFixedLeaseRunsOutAndCanBeTakenAgain() throws Exception {
        FencedLock lock = client.getLock("fixed");
        assertTrue(lock.tryLock(10_000, 1000, MILLISECONDS));
        Hold first = lock.getHold();
        first.whenLost().get();
        waitUntil(() -> !lock.isLocked());
        lock.lock();
        assertTrue(lock.getHold().fence() > first.fence());
        assertEquals(1, lock.getHoldCount());
        lock.unlock();
    }

    @Test
    void reenteringALostHoldThrowsOnce() throws Exception {
        FencedLock lock = client.getLock("lost").with(BRIEF);
        lock.lock();
        evict("lost");
        lock.getHold().whenLost().get();
        assertThrows(LockLostException.class, lock::lock);
        assertFalse(lock.isLocked());
        assertThrows(IllegalMonitorStateException.class, lock::unlock);
        assertTrue(lock.tryLock());
        lock.unlock();
    }

    @Test
    void aThreadThatWasToldOfALossNeedNotUnlock() throws Exception {
        FencedLock both = client.getMultiLock("told-a", "told-b").with(BRIEF);
        both.lock();
        evict("told-a");
        both.getHold().whenLost().get();
        assertFalse(both.isHeldByCurrentThread());
        assertFalse(both.isLocked());
        assertTrue(both.tryLock());
        both.unlock();
    }

    @Test
    void aWriterDowngradesAndAReaderCannotUpgrade() throws Exception {
        FencedReadWriteLock lock = client.getReadWriteLock("config");
        lock.writeLock().lock();
        lock.readLock().lock();
        assertFalse(isFreeForOthers(lock.readLock()));
        lock.writeLock().unlock();
        assertTrue(isFreeForOthers(lock.readLock()));
        assertFalse(isFreeForOthers(lock.writeLock()));
        assertThrows(IllegalStateException.class, lock.writeLock()::lock);
        lock.readLock().unlock();
        assertTrue(isFreeForOthers(lock.writeLock()));
    }

    @Test
    void aDowngradeAfterAnEvictionStartsNoNewHold() {
        FencedReadWriteLock lock = client.getReadWriteLock("evicted");
        lock.writeLock().lock();
        lock.readLock().lock();
        evict("evicted");
        assertThrows(LockLostException.class, lock.writeLock()::unlock);
        assertFalse(lock.readLock().isLocked());
        assertThrows(LockLostException.class, lock.readLock()::unlock);
    }

    @Test
    void aDowngradeFindsThatSomebodyElseHasTheLock() throws Exception {
        FencedReadWriteLock lock = client.getReadWriteLock("taken");
        lock.writeLock().lock();
        lock.readLock().lock();
        evict("taken");
        assertTrue(elsewhere(() -> lock.writeLock().tryLock()));
        assertThrows(LockLostException.class, lock.writeLock()::unlock);
        assertFalse(lock.readLock().isHeldByCurrentThread());
    }

    @Test
    void lockKeepsItsPlaceAndTheFlagThroughAnInterrupt() throws Exception {
        Lock lock = client.getLock("steady");
        List<String> served = new CopyOnWriteArrayList<>();
        Runnable work = () -> {
            lock.lock();
            served.add(Thread.currentThread().isInterrupted() ? "interrupted" : "calm");
            lock.unlock();
        };
        List<Thread> waiters = List.of(new Thread(work), new Thread(work));
        lock.lock();
        for (Thread waiter : waiters) {
            waiter.start();
            while (waiterCount("steady") <= waiters.indexOf(waiter)) {
                Thread.sleep(10);
            }
        }
        waiters.get(0).interrupt();
        lock.unlock();
        for (Thread waiter : waiters) {
            waiter.join();
        }
        assertEquals(List.of("interrupted", "calm"), served);
    }

    @Test
    void theLockOfADeadThreadRunsOut() throws Exception {
        FencedLock lock = client.getLock("orphan").with(BRIEF);
        assertTrue(elsewhere(() -> lock.tryLock(10, SECONDS)));
        assertTrue(lock.tryLock(30, SECONDS));
        lock.unlock();
    }

    @Test
    void anUpgradeThatOnlyTriesIsFalse() throws Exception {
        FencedReadWriteLock lock = client.getReadWriteLock("upgrade");
        lock.readLock().lock();
        assertFalse(lock.writeLock().tryLock());
        assertFalse(lock.writeLock().tryLock(1, SECONDS));
        assertFalse(client.getMultiLock("before-upgrade", "upgrade").tryLock());
        assertFalse(client.getLock("before-upgrade").isLocked());
        assertEquals(1, lock.readLock().getHoldCount());
        lock.readLock().unlock();
    }

    @Test
    void eachSideIsLockedOnlyByItsOwnHolders() {
        FencedReadWriteLock lock = client.getReadWriteLock("sides");
        Supplier<List<Boolean>> sides =
                () -> List.of(lock.readLock().isLocked(), lock.writeLock().isLocked());
        lock.writeLock().lock();
        assertEquals(List.of(false, true), sides.get());
        lock.readLock().lock();
        assertEquals(List.of(true, true), sides.get());
        lock.writeLock().unlock();
        assertEquals(List.of(true, false), sides.get());
        assertTrue(client.getLock("sides").isLocked());
        lock.readLock().unlock();
    }
}
