package lockstock;

import com.google.gson.JsonElement;
import com.google.gson.JsonPrimitive;
import java.time.Instant;
import java.time.format.DateTimeParseException;
import java.util.Arrays;
import java.util.function.Function;
import java.util.function.Predicate;

/** A test of a JSON value. Gson alone would read a missing number as 0, and a word as false. */
interface Shape {
    Shape TEXT = primitive(JsonPrimitive::isString);
    Shape BOOLEAN = primitive(JsonPrimitive::isBoolean);
    Shape LONG = primitive(it -> it.isNumber() && parses(it, Long::valueOf));
    Shape INT = primitive(it -> it.isNumber() && parses(it, Integer::valueOf));
    Shape INSTANT = primitive(it -> parses(it, Instant::parse));
    Shape OBJECT = value -> value != null && value.isJsonObject();

    /** The value is null if it is missing. */
    boolean fits(JsonElement value);

    static Shape text(Predicate<String> test) {
        return value -> TEXT.fits(value) && test.test(value.getAsString());
    }

    static Shape listOf(Shape item) {
        return value -> value != null
                && value.isJsonArray()
                && value.getAsJsonArray().asList().stream().allMatch(item::fits);
    }

    /** An object of this shape, in which these members have that one. */
    default Shape with(Shape shape, String... members) {
        return value -> fits(value)
                && Arrays.stream(members).map(value.getAsJsonObject()::get).allMatch(shape::fits);
    }

    default Shape orNone() {
        return value -> value == null || value.isJsonNull() || fits(value);
    }

    private static Shape primitive(Predicate<JsonPrimitive> test) {
        return value -> value instanceof JsonPrimitive primitive && test.test(primitive);
    }

    private static boolean parses(JsonPrimitive value, Function<String, ?> parser) {
        try {
            parser.apply(value.getAsString());
            return true;
        } catch (NumberFormatException | DateTimeParseException e) {
            return false;
        }
    }
}
