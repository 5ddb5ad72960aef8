package lockstock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTimeout;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FencedSemaphoreTest extends WithService {
    @Test
    void oneThreadGetsNoMoreThanThereAre() {
        FencedSemaphore semaphore = create("two", 2);
        assertFalse(semaphore.trySetPermits(10));
        assertTrue(semaphore.tryAcquire() && semaphore.tryAcquire());
        assertFalse(semaphore.tryAcquire());
        assertThrows(IllegalStateException.class, () -> semaphore.release(3));
        assertThrows(IllegalStateException.class, rival.getSemaphore("two")::release);
        assertThrows(IllegalArgumentException.class, () -> semaphore.tryAcquire(-1));
        assertEquals(0, semaphore.availablePermits());
        assertThrows(LockstockException.class, semaphore::delete);
        semaphore.release(2);
        assertTrue(semaphore.delete());
        assertFalse(semaphore.isExists());
    }

    @Test
    void permitsOutliveTheirThreadAndAreReleasedInParts() throws Exception {
        FencedSemaphore semaphore = create("handed-over", 3).with(BRIEF);
        assertTrue(elsewhere(() -> semaphore.tryAcquire(3)));
        assertFalse(rival.getSemaphore("handed-over").tryAcquire(3, SECONDS));
        client.getSemaphore("handed-over").release(2);
        assertEquals(2, rival.getSemaphore("handed-over").drainPermits());
    }

    @Test
    void callersThatWantSeveralNeitherDeadlockNorOverfill() throws Exception {
        create("several", 4);
        AtomicInteger inside = new AtomicInteger();
        List<Future<Object>> callers = IntStream.range(0, 6)
                .mapToObj(caller -> start(() -> {
                    FencedSemaphore semaphore = (caller % 2 == 0 ? client : rival).getSemaphore("several");
                    for (int round = 0; round < 8; round++) {
                        int count = 1 + (caller + round) % 4;
                        semaphore.acquire(count);
                        assertTrue(inside.addAndGet(count) <= 4);
                        assertTrue(semaphore.availablePermits() <= 4 - count);
                        inside.addAndGet(-count);
                        semaphore.release(count);
                    }
                    return null;
                }))
                .toList();
        for (Future<Object> caller : callers) {
            caller.get();
        }
        assertEquals(4, client.getSemaphore("several").availablePermits());
    }

    @Test
    void aWaitThatEndsGivesBackItsPart() throws Exception {
        FencedSemaphore semaphore = create("part", 3);
        semaphore.acquire();
        assertFalse(rival.getSemaphore("part").tryAcquire(3, 300, MILLISECONDS));
        waitUntil(() -> semaphore.availablePermits() == 2 && waiterCount("part") == 0);
        assertTrue(semaphore.tryAcquire(2, 10, SECONDS));
    }

    @Test
    void afterAShrinkNobodyEntersUntilThereIsRoom() throws Exception {
        FencedSemaphore semaphore = create("shrunk", 3);
        FencedSemaphore other = rival.getSemaphore("shrunk");
        semaphore.acquire(3);
        semaphore.addPermits(-2);
        assertEquals(-2, semaphore.availablePermits());
        semaphore.release(2);
        assertFalse(other.tryAcquire(300, MILLISECONDS));
        semaphore.release();
        assertTrue(other.tryAcquire(10, SECONDS));

        semaphore.addPermits(-1);
        other.release();
        assertFalse(other.tryAcquire());
        assertThrows(IllegalArgumentException.class, () -> semaphore.addPermits(-1));
    }

    @Test
    void aWaiterForMoreThanThereAreStandsAsideUntilItGrows() throws Exception {
        FencedSemaphore semaphore = create("grown", 3);
        semaphore.acquire();
        Future<Boolean> waiter = start(() -> rival.getSemaphore("grown").tryAcquire(3, 1, MINUTES));
        waitUntil(() -> waiterCount("grown") == 1);
        semaphore.addPermits(-1);
        assertTrue(semaphore.tryAcquire(20, SECONDS));
        semaphore.addPermits(3);
        assertTrue(waiter.get());
    }

    @Test
    void resizesAtOnceAllCount() throws Exception {
        FencedSemaphore semaphore = client.getSemaphore("resized");
        Callable<Object> addOne = () -> {
            semaphore.addPermits(1);
            return null;
        };
        for (Future<Object> resize :
                Stream.generate(() -> start(addOne)).limit(8).toList()) {
            resize.get();
        }
        assertEquals(8, semaphore.availablePermits());
    }

    @Test
    void aLostPermitIsSignalled() throws Exception {
        FencedSemaphore semaphore = create("lost-permit", 1).with(BRIEF);
        semaphore.acquire();
        evict("lost-permit");
        semaphore.getHold().whenLost().get();
        assertThrows(LockLostException.class, semaphore::release);
        assertEquals(1, semaphore.availablePermits());
    }

    @Test
    void aTryOnAHungServiceIsFalseSoon() throws Exception {
        try (Relay relay = new Relay(URL)) {
            relay.hang();
            FencedSemaphore semaphore = Lockstock.connect(relay.url()).getSemaphore("hung-permit");
            assertFalse(assertTimeout(Duration.ofSeconds(5), () -> semaphore.tryAcquire(100, MILLISECONDS)));
        }
    }

    private FencedSemaphore create(String name, int permits) {
        FencedSemaphore semaphore = client.getSemaphore(name);
        assertTrue(semaphore.trySetPermits(permits));
        return semaphore;
    }
}
