package lockstock;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonDeserializer;
import com.google.gson.JsonElement;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import java.io.IOException;
import java.io.StringReader;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLEncoder;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.regex.Pattern;

/** Between this client's values and the service's. */
final class Wire {
    static final Gson JSON = new GsonBuilder()
            .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
            .registerTypeAdapter(Instant.class, (JsonDeserializer<Instant>)
                    (json, type, context) -> Instant.parse(json.getAsString()))
            .create();

    private static final Pattern HEADER_TEXT = Pattern.compile("[!-~]([ -~]*[!-~])?");

    private Wire() {}

    /** The service's URL, with no slash at its end. No message repeats it, since it may have a password. */
    static URI address(String url) {
        String text = unicode("url", url).strip().replaceAll("/+$", "");
        if (!text.matches("(?i)https?://[^@?#]+")) {
            throw new IllegalArgumentException("url must be http:// or https://, with a host and no password or query");
        }
        if (text.matches("[^/]+//[^/]*_.*")) {
            throw new IllegalArgumentException(
                    "Java's HTTP client cannot reach a host whose name has an underscore: give the host an alias without one");
        }
        try {
            URI address = new URI(text).parseServerAuthority();
            if (address.getHost() == null || address.getPort() == 0 || address.getPort() > 65_535) {
                throw new IllegalArgumentException("url must have a host, and any port must be from 1 to 65535");
            }
            return address;
        } catch (URISyntaxException e) {
            throw new IllegalArgumentException("url is not valid: " + e.getReason());
        }
    }

    /** A name as part of a path, where {@code .} and {@code ..} would lead to another route. */
    static String segment(String name) {
        if (name.isEmpty() || name.equals(".") || name.equals("..")) {
            throw new IllegalArgumentException('"' + name + "\" cannot be a name");
        }
        return escape(name);
    }

    static String escape(Object text) {
        return URLEncoder.encode(unicode("A name", text.toString()), UTF_8).replace("+", "%20");
    }

    /** A list becomes a repeated field. */
    static String query(Map<String, Object> fields) {
        StringJoiner query = new StringJoiner("&");
        fields.forEach((name, value) -> {
            for (Object each : value instanceof List<?> list ? list : List.of(value)) {
                query.add(name + "=" + escape(each));
            }
        });
        return query.toString();
    }

    /** Half of a surrogate pair has no UTF-8, and Java would send a question mark in its place. */
    static String unicode(String what, String text) {
        if (!UTF_8.newEncoder().canEncode(text)) {
            throw new IllegalArgumentException(what + " is not valid Unicode: it has half of a surrogate pair");
        }
        return text;
    }

    /** Null unless the text is JSON. Gson's usual way would also take a bare word for that. */
    static JsonElement parseOrNull(String text) {
        try (JsonReader reader = new JsonReader(new StringReader(text))) {
            JsonElement json = JSON.getAdapter(JsonElement.class).read(reader);
            return reader.peek() == JsonToken.END_DOCUMENT ? json : null;
        } catch (IOException e) {
            return null;
        }
    }

    static String headerText(String what, String text) {
        if (!HEADER_TEXT.matcher(text).matches()) {
            throw new IllegalArgumentException(what + " must be printable ASCII, with no space at either end");
        }
        return text;
    }

    static String millis(Duration duration) {
        return duration.toMillis() + "ms";
    }

    /** A copy of {@code map} with one more entry. */
    static <V> Map<String, V> with(Map<String, V> map, String name, V value) {
        Map<String, V> copy = new HashMap<>(map);
        copy.put(name, Objects.requireNonNull(value, name));
        return copy;
    }
}
