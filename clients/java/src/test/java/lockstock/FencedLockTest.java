package lockstock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** What only this client has. {@code make test-clients} starts the service that LOCKSTOCK_URL names. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class FencedLockTest {
    private static final String URL = System.getenv("LOCKSTOCK_URL");
    private static final LockOptions BRIEF = new LockOptions().ttl(Duration.ofSeconds(2));

    private final Lockstock client = Lockstock.connect(URL);
    private final Session admin = new Session(URL, null, Duration.ofSeconds(10), null);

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

    private void evict(String name) {
        admin.send(new Request("POST", "/locks/" + name + "/evict").field("all", true));
    }

    private int waiterCount(String name) {
        return admin.send(new Request("GET", "/locks/" + name))
                .get("waiter_count")
                .getAsInt();
    }

    private static boolean isFreeForOthers(Lock lock) throws Exception {
        return elsewhere(() -> {
            boolean isFree = lock.tryLock();
            if (isFree) {
                lock.unlock();
            }
            return isFree;
        });
    }

    private static <T> T elsewhere(Callable<T> work) throws Exception {
        FutureTask<T> task = new FutureTask<>(work);
        new Thread(task).start();
        return task.get();
    }
}
