package lockstock;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

class LockstockTest extends WithService {
    @Test
    void closingEndsWaitsAndReleasesOnlyWhatNobodyCanBeUsing() throws Exception {
        FencedLock own = client.getLock("closed-own");
        own.lock();
        client.getLock("closed-fixed").lock(1, MINUTES);
        Hold others = elsewhere(() -> {
            client.getLock("closed-other").lock();
            return client.getLock("closed-other").getHold();
        });
        Future<Boolean> waiter = start(() -> client.getLock("closed-other").tryLock(1, MINUTES));
        waitUntil(() -> waiterCount("closed-other") == 1);

        client.close();
        client.close();
        assertInstanceOf(
                IllegalStateException.class,
                assertThrows(ExecutionException.class, waiter::get).getCause());
        assertEquals(0, waiterCount("closed-other"));
        assertTrue(others.isLost());
        assertTrue(rival.getLock("closed-other").isLocked());
        assertTrue(rival.getLock("closed-fixed").isLocked());
        assertFalse(rival.getLock("closed-own").isLocked());
        assertThrows(IllegalStateException.class, own::lock);
    }

    @Test
    void forceUnlockEvictsOnlyItsOwnSideAndTellsTheHolder() {
        FencedReadWriteLock lock = client.getReadWriteLock("forced");
        lock.readLock().lock();
        Hold hold = lock.readLock().getHold();
        rival.getReadWriteLock("forced").readLock().lock();
        assertFalse(lock.writeLock().forceUnlock());
        assertFalse(hold.isLost());
        assertTrue(lock.readLock().forceUnlock());
        assertTrue(hold.isLost());
        assertTrue(lock.writeLock().tryLock());
    }

    @Test
    void aPoolsMemberSpeaksOnlyOfItsOwnHolder() {
        client.createPool("sites", List.of("blue", "green"));
        FencedLock blue = client.getPoolMember("sites", "blue");
        FencedLock green = rival.getPoolMember("sites", "green");
        blue.lock(1, MINUTES);
        assertFalse(green.isLocked() || green.forceUnlock());
        assertEquals(-2, green.remainTimeToLive());
        assertTrue(blue.remainTimeToLive() > 30_000);
        blue.unlock();
        assertTrue(client.deletePool("sites"));
    }

    @Test
    void locksJoinIntoOneAndHandOutTheirFence() throws Exception {
        FencedLock first = client.getFairLock("joined-a");
        FencedLock both = client.getMultiLock(first, client.getFencedLock("joined-b"));
        assertEquals(both.lockAndGetToken(), first.getToken());
        long holder = Thread.currentThread().getId();
        assertTrue(elsewhere(() -> both.isHeldByThread(holder)));
        assertNull(rival.getLock("joined-b").tryLockAndGetToken());
        assertThrows(IllegalArgumentException.class, () -> client.getMultiLock(first, rival.getLock("joined-b")));
    }
}
