package lockstock;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.concurrent.CompletableFuture;

/** A way to the service that can hang. What is sent meanwhile arrives afterwards, and hang-ups are not passed on. */
final class Relay implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
    private volatile CompletableFuture<Void> awake = CompletableFuture.completedFuture(null);

    private interface Work {
        void run() throws IOException;
    }

    Relay(String serviceUrl) throws IOException {
        URI service = URI.create(serviceUrl);
        start(() -> {
            while (true) {
                Socket near = listener.accept();
                Socket far = new Socket(service.getHost(), service.getPort());
                start(() -> copy(near, far));
                start(() -> copy(far, near));
            }
        });
    }

    String url() {
        return "http://127.0.0.1:" + listener.getLocalPort();
    }

    void hang() {
        awake = new CompletableFuture<>();
    }

    void wake() {
        awake.complete(null);
    }

    @Override
    public void close() throws IOException {
        wake();
        listener.close();
    }

    private void copy(Socket from, Socket to) throws IOException {
        byte[] bytes = new byte[8192];
        for (int length; (length = from.getInputStream().read(bytes)) > 0; ) {
            awake.join();
            to.getOutputStream().write(bytes, 0, length);
        }
    }

    private static void start(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException closed) {
                // One end has gone, so there is nothing more to relay.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
