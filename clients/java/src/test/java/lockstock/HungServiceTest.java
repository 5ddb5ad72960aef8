package lockstock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTimeout;

import java.time.Duration;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

class HungServiceTest extends WithService {
    private static final Duration SOON = Duration.ofSeconds(5);

    @Test
    void aTryIsFalseSoonAndLeavesNothingHeld() throws Exception {
        try (Relay relay = new Relay(URL)) {
            FencedLock lock = Lockstock.connect(relay.url()).getLock("hung");
            lock.lock();
            lock.unlock();
            relay.hang();
            assertFalse(assertTimeout(SOON, () -> lock.tryLock(100, 600_000, MILLISECONDS)));
            assertFalse(lock.isHeldByCurrentThread());
            relay.wake();
            Request grants = new Request("GET", "/events").field("name", "hung").field("type", "granted");
            waitUntil(() -> admin.send(grants).getAsJsonArray("items").size() == 2);
            waitUntil(() -> !lock.isLocked());
        }
    }

    @Test
    void soIsTheFirstCallOfAClient() throws Exception {
        try (Relay relay = new Relay(URL)) {
            relay.hang();
            Lockstock hung = Lockstock.connect(relay.url());
            assertFalse(assertTimeout(SOON, () -> hung.getLock("hung-first").tryLock()));
            assertFalse(assertTimeout(SOON, () -> hung.getCountDownLatch("hung").await(100, MILLISECONDS)));
        }
    }

    @Test
    void aMultiLockDoesNotWaitToGiveBackItsPart() throws Exception {
        try (Relay relay = new Relay(URL)) {
            FencedLock both = Lockstock.connect(relay.url()).getMultiLock("hung-a", "hung-b");
            rival.getLock("hung-b").lock();
            Future<Boolean> attempt = start(() -> both.tryLock(2, 600, SECONDS));
            waitUntil(() -> waiterCount("hung-b") == 1);
            relay.hang();
            assertFalse(attempt.get(6, SECONDS));
            relay.wake();
            waitUntil(() -> !client.getLock("hung-a").isLocked() && waiterCount("hung-b") == 0);
        }
    }

    @Test
    void anAddressThatRefusesIsStillAnError() throws Exception {
        Relay relay = new Relay(URL);
        relay.close();
        FencedLock lock = Lockstock.connect(relay.url()).getLock("refused");
        assertThrows(LockstockException.Unavailable.class, () -> lock.tryLock(100, MILLISECONDS));
    }
}
