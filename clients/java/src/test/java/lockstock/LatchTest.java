package lockstock;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class LatchTest extends WithService {
    @Test
    void aMissingLatchCountsAsZero() throws Exception {
        Latch latch = client.getCountDownLatch("missing");
        assertEquals(0, latch.getCount());
        assertEquals(0, latch.countDown());
        assertTrue(latch.await(1, MINUTES));
        assertFalse(latch.delete());
    }

    @Test
    void oneCallerSetsTheCountAndAnOpenLatchCanBeSetAgain() throws Exception {
        Latch latch = client.getCountDownLatch("set");
        int winners = 0;
        for (var caller : Stream.generate(() -> start(() -> latch.trySetCount(1)))
                .limit(6)
                .toList()) {
            winners += caller.get() ? 1 : 0;
        }
        assertEquals(1, winners);
        latch.countDown();
        assertTrue(latch.trySetCount(2));
        assertEquals(2, latch.getCount());
    }

    @Test
    void deletingLetsWaitersGoButRunningOutIsAnError() throws Exception {
        Latch deleted = client.getCountDownLatch("deleted");
        deleted.trySetCount(1);
        Future<Boolean> waiter = deleted.awaitAsync(1, MINUTES);
        Latch expired = client.getCountDownLatch("expired");
        expired.create(1, Duration.ofSeconds(2));
        assertThrows(LockstockException.NotFound.class, expired::await);

        assertFalse(waiter.isDone());
        assertTrue(deleted.delete());
        assertTrue(waiter.get());
    }
}
