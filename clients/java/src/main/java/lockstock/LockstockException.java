package lockstock;

import com.google.gson.JsonObject;
import java.util.List;

/** A refusal or a failure. Each answer that a caller acts on has a subclass. */
@SuppressWarnings("serial")
public class LockstockException extends RuntimeException {
    final transient JsonObject problem;

    LockstockException(String message, JsonObject problem) {
        super(message);
        this.problem = problem;
    }

    /** The service's code, or null if it gave no answer. */
    public String code() {
        return problem == null ? null : problem.get("code").getAsString();
    }

    /** Whether a lock was refused only for now. */
    boolean isBusy() {
        return "lock_busy".equals(code()) || "frozen".equals(code());
    }

    static RuntimeException of(JsonObject problem) {
        String code = problem.get("code").getAsString();
        String detail = problem.get("detail").getAsString();
        if (code.equals("not_found") || code.equals("method_not_allowed")) {
            String message = "The service seems older than this client: upgrade it. It said: " + detail;
            return new ServerTooOld(message, problem);
        }
        return switch (code) {
            case "already_settled" -> new AlreadySettled(detail, problem);
            case "below_reserved" -> new BelowReserved(detail, problem);
            case "buyer_limit" -> new BuyerLimit(detail, problem);
            case "evicted" -> new Evicted(detail, problem);
            case "forbidden", "unauthenticated" -> new AccessDenied(detail, problem);
            case "history_gone" -> new HistoryGone(detail, problem);
            case "idempotency_mismatch" -> new IdempotencyMismatch(detail, problem);
            case "insufficient_stock" -> new InsufficientStock(detail, problem);
            case "invalid_request" -> new InvalidRequest(detail, problem);
            case "no_such_member" -> new NoSuchMember(detail, problem);
            case "not_held" -> new LockLostException(detail);
            case "outcome_unknown" -> new OutcomeUnknown(detail, problem, null);
            case "outdated" -> new Outdated(detail, problem);
            case "over_refund" -> new OverRefund(detail, problem);
            case "overloaded", "request_timeout", "shutting_down", "store_halted", "store_unavailable" ->
                new Unavailable(detail, problem);
            case "reservation_expired" -> new ReservationExpired(detail, problem);
            case "unknown_latch", "unknown_pool", "unknown_reservation", "unknown_sku" -> new NotFound(detail, problem);
            case "unsupported" -> new Unsupported(detail, problem);
            case "version_mismatch" -> new VersionMismatch(detail, problem);
            default -> new LockstockException(detail, problem);
        };
    }

    /** The change may have been applied. Repeat it with this error's key. */
    public static final class OutcomeUnknown extends LockstockException {
        private final String key;

        OutcomeUnknown(String message, JsonObject problem, String key) {
            super(message, problem);
            this.key = key;
        }

        public String key() {
            return key;
        }
    }

    /** A higher sequence waits, or was granted. */
    public static final class Outdated extends LockstockException {
        Outdated(String message, JsonObject problem) {
            super(message, problem);
        }

        public long latest() {
            return problem.get("latest").getAsLong();
        }
    }

    /** Too few units are available. */
    public static final class InsufficientStock extends LockstockException {
        public record Shortage(String sku, long available, long requested) {}

        InsufficientStock(String message, JsonObject problem) {
            super(message, problem);
        }

        /** Every line that falls short. */
        public List<Shortage> shortages() {
            return List.of(Wire.JSON.fromJson(problem.get("short"), Shortage[].class));
        }
    }

    /** The service or its store stayed away. Nothing was changed. */
    public static final class Unavailable extends LockstockException {
        Unavailable(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** The service is older than this client. */
    public static final class ServerTooOld extends LockstockException {
        ServerTooOld(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** The message names the field at fault. */
    public static final class InvalidRequest extends LockstockException {
        InvalidRequest(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** The API key is missing or wrong, or does not allow this. */
    public static final class AccessDenied extends LockstockException {
        AccessDenied(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** There is no such SKU, reservation, latch or pool. */
    public static final class NotFound extends LockstockException {
        NotFound(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** This needs a queue, which RedLock lacks. */
    public static final class Unsupported extends LockstockException {
        Unsupported(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** This key or refund was used before, with other arguments. */
    public static final class IdempotencyMismatch extends LockstockException {
        IdempotencyMismatch(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** An admin removed this waiter from the queue. */
    public static final class Evicted extends LockstockException {
        Evicted(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** The pool lacks that member, or has fewer than were asked for. */
    public static final class NoSuchMember extends LockstockException {
        NoSuchMember(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** The buyer would pass the SKU's cap. */
    public static final class BuyerLimit extends LockstockException {
        BuyerLimit(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** The quantity would fall below what is reserved. */
    public static final class BelowReserved extends LockstockException {
        BelowReserved(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** The reservation was committed or cancelled before. */
    public static final class AlreadySettled extends LockstockException {
        AlreadySettled(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** The reservation ran out. A late commit may still sell it. */
    public static final class ReservationExpired extends LockstockException {
        ReservationExpired(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** More would be refunded than was sold. */
    public static final class OverRefund extends LockstockException {
        OverRefund(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** It has changed since that version was read. */
    public static final class VersionMismatch extends LockstockException {
        VersionMismatch(String message, JsonObject problem) {
            super(message, problem);
        }
    }

    /** Movements that this needs are no longer kept. */
    public static final class HistoryGone extends LockstockException {
        HistoryGone(String message, JsonObject problem) {
            super(message, problem);
        }
    }
}
