package lockstock;

import com.google.gson.JsonObject;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.Timeout;

/** Tests of what only this client has. {@code make test-clients} starts the service that LOCKSTOCK_URL names. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
abstract class WithService {
    static final String URL = System.getenv("LOCKSTOCK_URL");
    static final LockOptions BRIEF = new LockOptions().ttl(Duration.ofSeconds(2));

    final Lockstock client = Lockstock.connect(URL);
    final Lockstock rival = Lockstock.connect(URL);
    final Session admin = new Session(URL, null, Duration.ofSeconds(10), null);

    void evict(String name) {
        admin.send(new Request("POST", "/locks/" + name + "/evict").field("all", true));
    }

    JsonObject view(String name) {
        return admin.send(new Request("GET", "/locks/" + name));
    }

    int waiterCount(String name) {
        return view(name).get("waiter_count").getAsInt();
    }

    /** What is left of the oldest holder's lease. */
    long ttlMs(String name) {
        return view(name)
                .getAsJsonArray("holders")
                .get(0)
                .getAsJsonObject()
                .get("ttl_ms")
                .getAsLong();
    }

    static void waitUntil(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(20);
        }
    }

    static boolean isFreeForOthers(Lock lock) throws Exception {
        return elsewhere(() -> {
            boolean isFree = lock.tryLock();
            if (isFree) {
                lock.unlock();
            }
            return isFree;
        });
    }

    static <T> T elsewhere(Callable<T> work) throws Exception {
        return start(work).get();
    }

    static <T> Future<T> start(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }
}
