package lockstock;

import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Waiting threads must not starve a renewal or a release. */
class CrowdTest extends WithService {
    @Test
    void threeThousandWaitForOneName() throws Exception {
        rival.getLock("crowd").lock(2, MINUTES);
        holdBeside(
                3000,
                thread -> "crowd",
                () -> assertTrue(client.getLock("beside-crowd").tryLock()));
    }

    @Test
    void aThousandWaitForANameEach() throws Exception {
        admin.send(new Request("PUT", "/freezes/crowd:").field("ttl", "2m").field("reason", "a test"));
        holdBeside(1000, thread -> "crowd:" + thread, () -> {});
    }

    private void holdBeside(int threads, IntFunction<String> name, Runnable meanwhile) throws Exception {
        CountDownLatch go = new CountDownLatch(1);
        List<Future<Boolean>> waiters = IntStream.range(0, threads)
                .mapToObj(thread -> start(() -> {
                    go.await();
                    return client.getLock(name.apply(thread)).tryLock(1, MINUTES);
                }))
                .toList();
        try {
            FencedLock held = client.getLock("held-beside-" + threads).with(BRIEF);
            held.lock();
            go.countDown();
            assertFalse(rival.getLock(held.getName()).tryLock(8, SECONDS));
            meanwhile.run();
            held.unlock();
            assertFalse(held.isLocked());
        } finally {
            waiters.forEach(waiter -> waiter.cancel(true));
        }
        Request totals = new Request("GET", "/lock-totals");
        waitUntil(() -> admin.send(totals).get("waiters").getAsInt() == 0);
    }
}
