package lockstock;

import java.util.Map;

/** The way in which a name is held, as the fields that ask for it. */
record Mode(boolean isPool, Map<String, Object> fields) {
    static final Mode EXCLUSIVE = new Mode(false, Map.of());
    static final Mode SHARED = new Mode(false, Map.of("mode", "shared"));

    String acquirePath(String name) {
        return isPool ? "/pools/" + Wire.segment(name) + "/acquire" : "/locks/" + Wire.segment(name);
    }

    /** Whether a holder in this mode may re-enter in the other. */
    boolean includes(Mode other) {
        return equals(other) || (equals(EXCLUSIVE) && other.equals(SHARED));
    }
}
