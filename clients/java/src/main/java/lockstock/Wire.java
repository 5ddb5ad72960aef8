package lockstock;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonDeserializer;
import java.net.URLEncoder;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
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

    /** A name as part of a path, where {@code .} and {@code ..} would lead to another route. */
    static String segment(String name) {
        if (name.isEmpty() || name.equals(".") || name.equals("..")) {
            throw new IllegalArgumentException('"' + name + "\" cannot be a name");
        }
        return escape(name);
    }

    static String escape(Object text) {
        return URLEncoder.encode(text.toString(), UTF_8).replace("+", "%20");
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
