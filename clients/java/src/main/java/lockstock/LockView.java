package lockstock;

import com.google.gson.JsonObject;
import java.util.List;

/** The service's view of a lock. It lists only the oldest 100 holders. */
record LockView(boolean locked, int holderCount, List<Holder> holders) {
    record Holder(String mode, long fence, long ttlMs, List<String> members) {}

    static Request request(String name) {
        return new Request("GET", "/locks/" + Wire.segment(name));
    }

    static LockView of(JsonObject answer) {
        return Wire.JSON.fromJson(answer, LockView.class);
    }

    int unlisted() {
        return holderCount - holders.size();
    }

    /** How many of a pool's permits are held under this fence or an earlier one. In doubt it counts too many. */
    int permitsUpTo(long fence, int size) {
        int listed = holders.stream()
                .filter(holder -> holder.fence() <= fence)
                .mapToInt(holder -> holder.mode().equals("exclusive") || holder.members() == null
                        ? size
                        : holder.members().size())
                .sum();
        return holders.stream().anyMatch(holder -> holder.fence() >= fence) ? listed : listed + unlisted();
    }
}
