package lockstock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;
import lockstock.LockstockException.OutcomeUnknown;
import lockstock.LockstockException.Unavailable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** What only Java's HTTP and JSON libraries meet, against a server with set answers. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ExchangeTest {
    private final ServerSocket server = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
    private final Inventory stock = connect("http");

    ExchangeTest() throws IOException {}

    @AfterEach
    void stop() throws IOException {
        server.close();
    }

    @Test
    void aHostWithAnUnderscoreIsRefusedWithTheCause() {
        var refusal = assertThrows(IllegalArgumentException.class, () -> Lockstock.connect("http://lock_stock:5625"));
        assertTrue(refusal.getMessage().contains("underscore"));
        Lockstock.connect("http://[::1]:5625/lock_stock/");
    }

    @Test
    void aRefusedConnectionIsNamed() throws IOException {
        server.close();
        assertTrue(assertThrows(Unavailable.class, () -> stock.decrement("mug", 1))
                .getMessage()
                .contains("refused"));
    }

    @Test
    void aFailedHandshakeIsNamed() {
        serve(() -> "HTTP/1.1 400 Bad Request\r\n\r\n");
        Inventory secured = connect("https");
        // HttpClient sometimes takes the body as the handshake fails, and the outcome then counts as unknown.
        var failure = assertThrows(LockstockException.class, () -> secured.decrement("mug", 1));
        assertTrue(failure.getMessage().contains("TLS"), failure.getMessage());
    }

    @Test
    void aLengthThatIsNoNumberIsALostReply() {
        serve(() -> "HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n");
        assertThrows(OutcomeUnknown.class, () -> stock.decrement("mug", 1));
    }

    @Test
    void jsonThatIsNoObjectIsALostReply() {
        serve(() -> ok("[]"));
        assertThrows(OutcomeUnknown.class, () -> stock.decrement("mug", 1));
    }

    @Test
    void aRefusalWithMembersOfOtherTypesIsNotLockstocks() {
        serve(() -> ok("{\"code\":{},\"detail\":null}").replace("200 OK", "400 Bad Request"));
        assertEquals(
                null,
                assertThrows(LockstockException.class, () -> stock.get("mug")).code());
    }

    @Test
    void anEmptyPageDoesNotEndTheMovementsWhileMoreFollows() {
        AtomicInteger pages = new AtomicInteger();
        serve(() -> ok("{\"items\":[],\"next_after\":1,\"has_more\":" + (pages.incrementAndGet() < 3) + "}"));
        stock.movements().ofSku("mug").forEach(movement -> {});
        assertEquals(3, pages.get());
    }

    @Test
    void anyKindOfNumberCanBeSent() {
        Inventory real = Lockstock.connect(System.getenv("LOCKSTOCK_URL")).inventory();
        real.set("counted", 1);
        real.set("beside", 1);
        LongAdder two = new LongAdder();
        two.add(2);
        real.adjust(Map.of("counted", two, "beside", 1.0), new Change());
        assertEquals(3, real.get("counted").quantity());
    }

    private Inventory connect(String scheme) {
        String url = scheme + "://127.0.0.1:" + server.getLocalPort();
        return Lockstock.builder(url).retryFor(Duration.ZERO).connect().inventory();
    }

    private static String ok(String body) {
        return "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: " + body.length() + "\r\n\r\n" + body;
    }

    private void serve(Supplier<String> answer) {
        new Thread(() -> {
                    while (!server.isClosed()) {
                        try (Socket connection = server.accept()) {
                            connection.getInputStream().read();
                            connection.getOutputStream().write(answer.get().getBytes(UTF_8));
                            connection.shutdownOutput();
                            connection.getInputStream().readAllBytes();
                        } catch (IOException e) {
                            // The client has hung up, or the test is over.
                        }
                    }
                })
                .start();
    }
}
