package lockstock;

import java.io.IOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandler;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;

/** An {@link HttpClient} that can be closed, which Java 17's cannot. */
final class Transport {
    static final String CLOSED = "This Lockstock client is closed";

    private final ThreadGroup threads = new ThreadGroup("lockstock");
    private final CountDownLatch closing = new CountDownLatch(1);
    private final HttpClient http;

    // Guarded by this.
    private final Set<Thread> callers = new HashSet<>();

    Transport(SSLContext tls) {
        // Nothing that handles a response blocks, so it needs no hand-over to a pool of threads.
        var builder =
                HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).executor(Runnable::run);
        if (tls != null) {
            builder.sslContext(tls);
        }
        // The client's thread joins the group of the thread that builds it, and ends when it is interrupted.
        this.http = CompletableFuture.supplyAsync(builder::build, build -> new Thread(threads, build).start())
                .join();
    }

    <T> HttpResponse<T> send(HttpRequest request, BodyHandler<T> body) throws IOException, InterruptedException {
        enter();
        try {
            return http.send(request, body);
        } catch (InterruptedException e) {
            if (isClosed()) {
                throw new IOException(CLOSED);
            }
            throw e;
        } catch (IllegalArgumentException e) {
            // HttpClient throws this for an answer whose Content-Length is no number.
            throw new IOException(e);
        } finally {
            leave();
        }
    }

    /** Sleeps, but no longer than until the close. */
    void pause(long nanos) throws InterruptedException {
        closing.await(nanos, TimeUnit.NANOSECONDS);
    }

    boolean isClosed() {
        return closing.getCount() == 0;
    }

    synchronized void close() {
        closing.countDown();
        // Only an interrupt ends a request that is under way.
        callers.forEach(Thread::interrupt);
        callers.clear();
        threads.interrupt();
    }

    private synchronized void enter() {
        if (isClosed()) {
            throw new IllegalStateException(CLOSED);
        }
        callers.add(Thread.currentThread());
    }

    private synchronized void leave() {
        if (!callers.remove(Thread.currentThread())) {
            // The close has interrupted this thread, and the caller's own code must not see that.
            Thread.interrupted();
        }
    }
}
