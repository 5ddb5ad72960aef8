package lockstock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.ConnectException;
import java.net.URI;
import java.net.http.HttpConnectTimeoutException;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodySubscriber;
import java.net.http.HttpResponse.BodySubscribers;
import java.net.http.HttpTimeoutException;
import java.nio.channels.UnresolvedAddressException;
import java.security.cert.CertificateException;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;
import lockstock.LockstockException.OutcomeUnknown;
import lockstock.LockstockException.Unavailable;

/** One try of a request, and what its answer or its failure means. */
final class Exchange {
    private static final Set<Integer> STATUSES_THAT_MAY_PASS = Set.of(408, 429, 500, 502, 503, 504);
    private static final Shape PROBLEM = Shape.OBJECT.with(Shape.TEXT, "code", "detail");

    private final URI service;
    private final Request request;
    private volatile boolean hasSentBody;

    Exchange(URI service, Request request) {
        this.service = service;
        this.request = request;
    }

    JsonObject run(Transport transport, String authorization) throws InterruptedException {
        try {
            return read(transport.send(build(authorization), head -> answerBody()));
        } catch (IOException e) {
            String message = "No answer from " + service.getAuthority() + ": " + explain(e);
            // A change cannot be applied without its body. After a timeout, that may still be on its way.
            boolean isLate = e instanceof HttpTimeoutException && !(e instanceof HttpConnectTimeoutException);
            // HttpClient can take the body as a handshake fails, but sends none to a server that it does not trust.
            boolean mayHaveArrived = hasSentBody && !isCausedBy(e, CertificateException.class);
            var failure = mayHaveArrived || isLate || transport.isClosed()
                    ? new OutcomeUnknown(message, null, null)
                    : new Unavailable(message, null);
            failure.initCause(e);
            throw failure;
        }
    }

    private HttpRequest build(String authorization) {
        var builder = HttpRequest.newBuilder().timeout(request.patience());
        request.headers().forEach(builder::header);
        if (authorization != null) {
            builder.header("Authorization", authorization);
        }
        if (request.method().equals("GET")) {
            return builder.uri(URI.create(service + request.path() + "?" + Wire.query(request.fields())))
                    .build();
        }
        return builder.uri(URI.create(service + request.path()))
                .header("Content-Type", "application/json")
                .method(request.method(), requestBody())
                .build();
    }

    /** HttpClient asks for the body only once it has a connection and any TLS handshake has ended. */
    private BodyPublisher requestBody() {
        BodyPublisher json = BodyPublishers.ofString(Wire.JSON.toJson(request.fields()));
        return BodyPublishers.fromPublisher(
                subscriber -> {
                    hasSentBody = true;
                    json.subscribe(subscriber);
                },
                json.contentLength());
    }

    /** A request's own timeout ends with the head of the response. */
    private BodySubscriber<String> answerBody() {
        BodySubscriber<String> body = BodySubscribers.ofString(UTF_8);
        body.getBody().toCompletableFuture().orTimeout(request.patience().toNanos(), NANOSECONDS);
        return body;
    }

    private JsonObject read(HttpResponse<String> response) {
        int status = response.statusCode();
        JsonElement json = status == 204 ? new JsonObject() : Wire.parseOrNull(response.body());
        String answer = "The answer from " + service.getAuthority() + " (" + status + ")";
        if (json != null && status / 100 == 2) {
            if (new Expectation(request).isSuccess(status, json)) {
                JsonObject body = json.getAsJsonObject();
                if (body.get("warnings") instanceof JsonArray warnings) {
                    warnings.forEach(warning -> Session.LOG.log(Level.WARNING, warning.getAsString()));
                }
                return body;
            }
        } else if (PROBLEM.fits(json)) {
            if (new Expectation(request).isRefusal(json.getAsJsonObject())) {
                throw LockstockException.of(json.getAsJsonObject());
            }
        } else if (!STATUSES_THAT_MAY_PASS.contains(status)) {
            throw new LockstockException(answer + " is not Lockstock's", null);
        }
        // The true answer was lost, so the request may have been applied.
        throw new OutcomeUnknown(answer + " is not Lockstock's answer to this request", null, null);
    }

    /** HttpClient's own messages are often empty, and the cause lies several exceptions deep. */
    private static String explain(IOException failure) {
        if (isCausedBy(failure, UnresolvedAddressException.class)) {
            return "the host name was not found";
        } else if (isCausedBy(failure, CertificateException.class)) {
            return "its certificate is not trusted: " + failure.getMessage();
        } else if (isCausedBy(failure, SSLException.class)) {
            return "TLS failed: " + failure.getMessage();
        } else if (failure instanceof ConnectException && failure.getMessage() == null) {
            return "the connection was refused, or the host cannot be reached";
        }
        return failure.toString();
    }

    private static boolean isCausedBy(Throwable failure, Class<?> kind) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).anyMatch(kind::isInstance);
    }
}
