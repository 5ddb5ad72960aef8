package lockstock;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import lockstock.LockstockException.OutcomeUnknown;
import lockstock.LockstockException.Unavailable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Closing and cutting off calls, against a server that takes connections and never answers. */
@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class SessionTest {
    private static final Request READ = new Request("GET", "/stock/mug").timeout(Duration.ofHours(1));
    private static final Request SALE = new Request("POST", "/stock/mug/decrement")
            .timeout(Duration.ofHours(1))
            .keyed();

    private final ServerSocket server = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));

    SessionTest() throws IOException {}

    @AfterEach
    void stop() throws IOException {
        server.close();
    }

    @Test
    void neitherATimeoutNorARetryPassesTheCutOff() throws IOException {
        Session session = connect();
        assertThrows(Unavailable.class, () -> session.send(READ.cutOff(soon())));
        assertThrows(OutcomeUnknown.class, () -> session.send(SALE.cutOff(soon().plus(Duration.ofSeconds(1)))));
        server.close();
        assertThrows(Unavailable.class, () -> session.send(SALE.cutOff(soon())));
    }

    @Test
    void aCloseEndsCallsAndThreads() throws Exception {
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        Session session = connect();
        Set<Thread> started = new HashSet<>(Thread.getAllStackTraces().keySet());
        started.removeIf(thread -> before.contains(thread) || !thread.getName().startsWith("HttpClient"));
        assertFalse(started.isEmpty());

        var sale = CompletableFuture.supplyAsync(() -> {
            var failure = assertThrows(OutcomeUnknown.class, () -> session.send(SALE));
            assertFalse(Thread.interrupted());
            return failure.key();
        });
        try (Socket connection = server.accept()) {
            connection.getInputStream().read();
            session.close();
            assertEquals(SALE.headers().get(Request.KEY), sale.get());
            // This returns when the client has hung up.
            connection.getInputStream().readAllBytes();
        }
        assertThrows(IllegalStateException.class, () -> session.send(SALE));
        for (Thread thread : started) {
            thread.join();
        }
    }

    private Session connect() {
        return new Session("http://127.0.0.1:" + server.getLocalPort(), null, Duration.ofHours(1), null);
    }

    private static Deadline soon() {
        return Deadline.after(Duration.ofMillis(100));
    }
}
