package lockstock;

import java.time.Duration;
import java.util.Map;
import java.util.UUID;

record Request(
        String method,
        String path,
        Map<String, Object> fields,
        Map<String, String> headers,
        Duration timeout,
        Deadline cutOff) {
    static final String KEY = "Idempotency-Key";
    static final String TOKEN = "Lock-Token";
    /** The service answers within 5 s of the end of a request's own wait. */
    static final Duration ANSWER_TIME = Duration.ofSeconds(6);

    Request {
        fields.forEach((name, value) -> Wire.unicode(name, value.toString()));
    }

    Request(String method, String path) {
        this(method, path, Map.of(), Map.of(), ANSWER_TIME);
    }

    Request(String method, String path, Map<String, Object> fields, Map<String, String> headers, Duration timeout) {
        this(method, path, fields, headers, timeout, Deadline.NEVER);
    }

    Request field(String name, Object value) {
        return new Request(method, path, Wire.with(fields, name, value), headers, timeout, cutOff);
    }

    Request header(String name, String value) {
        return new Request(method, path, fields, Wire.with(headers, name, value), timeout, cutOff);
    }

    Request timeout(Duration timeout) {
        return new Request(method, path, fields, headers, timeout, cutOff);
    }

    /** A hard deadline: neither the wait for an answer nor a retry passes it. The call then fails as in an outage. */
    Request cutOff(Deadline cutOff) {
        return new Request(method, path, fields, headers, timeout, cutOff);
    }

    /** How long an answer may take from now. It is never zero, which HttpClient refuses. */
    Duration patience() {
        return Deadline.min(timeout, Duration.ofNanos(Math.max(cutOff.nanosLeft(), 1_000_000)));
    }

    /** Lets the service take {@code wait}, which it reads from the field {@code name}. */
    Request waiting(String name, Duration wait) {
        return field(name, Wire.millis(wait)).timeout(wait.plus(ANSWER_TIME));
    }

    /** With an idempotency key, so that all its tries have one effect. */
    Request keyed() {
        return headers.containsKey(KEY) ? this : header(KEY, UUID.randomUUID().toString());
    }
}
