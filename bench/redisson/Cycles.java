import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;
import lockstock.Lockstock;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/**
 * Locks and unlocks on 16 threads, with the same code for both libraries.
 *
 * <p>Each line of input is a run: {@code lockstock|redisson|redisson-fair one|distinct SECONDS}. Its figures come back
 * as JSON. One process does all the runs, so that the JIT has warmed up for those that count.
 */
final class Cycles {
    private static final int THREADS = 16;
    private static final ExecutorService POOL = Executors.newFixedThreadPool(THREADS);
    private static final AtomicLong NAMES = new AtomicLong();

    private Cycles() {}

    /** The arguments are the service's URL and Redis's. */
    public static void main(String[] urls) throws Exception {
        Lockstock lockstock = Lockstock.connect(urls[0]);
        Config config = new Config();
        config.useSingleServer().setAddress(urls[1]);
        RedissonClient redisson = Redisson.create(config);
        try (var orders = new Scanner(System.in)) {
            while (orders.hasNext()) {
                Function<String, Lock> locks =
                        switch (orders.next()) {
                            case "lockstock" -> lockstock::getLock;
                            case "redisson-fair" -> redisson::getFairLock;
                            default -> redisson::getLock;
                        };
                System.out.println(run(locks, orders.next().equals("one"), orders.nextInt()));
            }
        } finally {
            POOL.shutdownNow();
            redisson.shutdown();
        }
    }

    private static String run(Function<String, Lock> locks, boolean isOneName, int seconds) throws Exception {
        String hotName = "hot-" + NAMES.incrementAndGet();
        AtomicInteger inside = new AtomicInteger();
        long start = System.nanoTime();
        Callable<List<Long>> caller = () -> {
            List<Long> latencies = new ArrayList<>();
            for (long asked = start; asked - start < seconds * 1_000_000_000L; asked = System.nanoTime()) {
                Lock lock = locks.apply(isOneName ? hotName : "job-" + NAMES.incrementAndGet());
                lock.lock();
                if (isOneName && inside.incrementAndGet() > 1) {
                    throw new IllegalStateException("void: two threads held the lock at once");
                }
                inside.set(0);
                lock.unlock();
                latencies.add(System.nanoTime() - asked);
            }
            return latencies;
        };
        List<Long> all = new ArrayList<>();
        for (Future<List<Long>> done : POOL.invokeAll(Collections.nCopies(THREADS, caller))) {
            all.addAll(done.get());
        }
        double rate = all.size() * 1e9 / (System.nanoTime() - start);
        all.sort(null);
        return String.format(
                Locale.ROOT,
                "{\"requests\":%d,\"rate\":%f,\"p50_ms\":%f,\"p99_ms\":%f,\"max_ms\":%f}",
                all.size(),
                rate,
                all.get(all.size() / 2) / 1e6,
                all.get(all.size() * 99 / 100) / 1e6,
                all.get(all.size() - 1) / 1e6);
    }
}
