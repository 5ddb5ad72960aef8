package lockstock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import com.google.gson.JsonSerializer;
import java.io.PrintStream;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;

/** Does with the client what the scenarios ask. clients/tests/drivers.py describes the lines. */
public final class Driver {
    private static final Gson JSON = new GsonBuilder()
            .serializeNulls()
            .registerTypeAdapter(
                    Instant.class, (JsonSerializer<Instant>) (it, type, context) -> new JsonPrimitive(it.toString()))
            .create();

    /** The other clients throw where {@code tryLock} is false. */
    @SuppressWarnings("serial")
    private static final class LockBusy extends RuntimeException {}

    private final PrintStream out = new PrintStream(System.out, true, UTF_8);
    private final BlockingQueue<JsonObject> orders = new LinkedBlockingQueue<>();
    private final List<CompletableFuture<Void>> crowd = new ArrayList<>();
    private Lockstock client;

    private Driver() {}

    public static void main(String[] arguments) {
        Driver driver = new Driver();
        Thread worker = new Thread(() -> Session.uninterruptibly(() -> driver.serve(null)));
        worker.setDaemon(true);
        worker.start();
        for (Scanner lines = new Scanner(System.in, UTF_8); lines.hasNextLine(); ) {
            JsonObject order = JSON.fromJson(lines.nextLine(), JsonObject.class);
            if (text(order, "do").equals("cancel")) {
                worker.interrupt();
            } else {
                driver.orders.add(order);
            }
        }
    }

    /** Obeys orders, inside a block if there is a hold. */
    private Void serve(Hold hold) throws InterruptedException {
        while (true) {
            JsonObject order = orders.take();
            switch (text(order, "do")) {
                case "leave" -> {
                    return null;
                }
                case "fail" -> throw new ArithmeticException("the work failed");
                default -> answer(order, hold);
            }
        }
    }

    private void answer(JsonObject order, Hold hold) {
        try {
            say(obey(order, hold));
        } catch (RuntimeException | InterruptedException e) {
            out.println(describe(e));
        }
    }

    private Object obey(JsonObject order, Hold hold) throws InterruptedException {
        switch (text(order, "do")) {
            case "connect" ->
                client = Lockstock.builder(text(order, "url"))
                        .apiKey(text(order, "apiKey"))
                        .retryFor(millis(order.get("retryForMs")))
                        .connect();
            case "lock", "pool" -> block(lock(order).with(options(order)), order.get("waitMs"));
            case "crowd" -> startCrowd(lock(order), number(order, "count"));
            case "create_latch" -> latch(order).create(number(order, "count"), millis(order.get("ttlMs")));
            default -> {
                return ask(order, hold);
            }
        }
        return null;
    }

    private Object ask(JsonObject order, Hold hold) throws InterruptedException {
        Inventory stock = client.inventory();
        String sku = text(order, "sku");
        String id = text(order, "id");
        Change change = change(order, hold);
        Map<String, Long> items = order.has("items") ? items(order) : null;
        return switch (text(order, "do")) {
            case "is_lost" -> {
                Thread.sleep(number(order, "afterMs"));
                yield hold.isLost();
            }
            case "await_loss" -> hold.whenLost().thenApply(lost -> true).join();
            case "count_down" ->
                order.has("party")
                        ? latch(order).countDown(text(order, "party"))
                        : latch(order).countDown();
            case "wait_for_latch" -> latch(order).await(number(order, "waitMs"), MILLISECONDS);
            case "stock" -> stock.get(sku);
            case "stocks" -> stock.getAll(List.of(JSON.fromJson(order.get("skus"), String[].class)));
            case "list_stock" -> {
                List<Stock> all = new ArrayList<>();
                String prefix = order.has("prefix") ? text(order, "prefix") : "";
                (order.has("maxAvailable") ? stock.list(prefix, number(order, "maxAvailable")) : stock.list(prefix))
                        .forEach(all::add);
                yield all;
            }
            case "newest_movement_id" -> stock.newestMovementId();
            case "join_crowd" -> joinCrowd();
            case "set_stock" -> stock.set(sku, number(order, "quantity"), change);
            case "decrement" -> stock.decrement(sku, number(order, "amount"), change);
            case "increment" -> stock.increment(sku, number(order, "amount"), change);
            case "adjust" -> stock.adjust(items, change);
            case "reserve" -> stock.reserve(items, change);
            case "set_cart" -> stock.setCart(id, items, change);
            case "reservation" -> stock.getReservation(id);
            case "renew_reservation" -> stock.renewReservation(id, millis(order.get("ttlMs")));
            case "cancel_reservation" -> stock.cancel(id, change);
            case "commit" -> items == null ? stock.commit(id, change) : stock.commit(id, items, change);
            case "refund" ->
                items == null
                        ? stock.refund(id, text(order, "refund"), change)
                        : stock.refund(id, text(order, "refund"), items, change);
            case "movements" -> movements(order);
            default -> throw new UnsupportedOperationException("no such order: " + order);
        };
    }

    private void block(FencedLock lock, JsonElement waitMs) throws InterruptedException {
        if (waitMs == null) {
            lock.lockInterruptibly();
        } else if (!lock.tryLock(waitMs.getAsLong(), MILLISECONDS)) {
            throw new LockBusy();
        }
        try {
            Hold hold = lock.getHold();
            Map<String, Object> view = new HashMap<>(Map.of("fence", hold.fence(), "fences", hold.fences()));
            view.put("slot", hold.slot());
            view.put("members", hold.members());
            say(view);
            serve(hold);
        } finally {
            lock.unlock();
        }
    }

    private void startCrowd(FencedLock lock, long count) {
        Runnable pass = () -> {
            lock.lock();
            lock.unlock();
        };
        for (int started = 0; started < count; started++) {
            crowd.add(CompletableFuture.runAsync(pass, waiter -> new Thread(waiter).start()));
        }
    }

    private long joinCrowd() {
        long granted = crowd.stream()
                .filter(waiter ->
                        waiter.handle((done, failure) -> failure == null).join())
                .count();
        crowd.clear();
        return granted;
    }

    private FencedLock lock(JsonObject order) {
        if (order.has("member")) {
            return client.getPoolMember(text(order, "name"), text(order, "member"));
        } else if (order.has("permits")) {
            return client.getPool(text(order, "name"), order.get("permits").getAsInt());
        } else if (order.get("names").isJsonArray()) {
            return client.getMultiLock(JSON.fromJson(order.get("names"), String[].class));
        } else if (order.has("slots")) {
            return client.getSlotLock(text(order, "names"), order.get("slots").getAsInt());
        }
        String name = text(order, "names");
        return order.has("shared") ? client.getReadWriteLock(name).readLock() : client.getLock(name);
    }

    private static LockOptions options(JsonObject order) {
        LockOptions options = new LockOptions();
        for (var field : order.entrySet()) {
            JsonElement value = field.getValue();
            options = switch (field.getKey()) {
                case "ttlMs" -> options.ttl(millis(value));
                case "owner" -> options.owner(value.getAsString());
                case "priority" -> options.priority(value.getAsInt());
                case "sequence" -> options.sequence(value.getAsLong());
                case "historyMs" -> options.history(millis(value));
                case "overrideFreeze" -> options.overrideFreeze();
                default -> options;
            };
        }
        return options;
    }

    private static Change change(JsonObject order, Hold hold) {
        Change change = new Change();
        for (var field : order.entrySet()) {
            JsonElement value = field.getValue();
            change = switch (field.getKey()) {
                case "key" -> change.key(value.getAsString());
                case "reference" -> change.reference(value.getAsString());
                case "reason" -> change.reason(value.getAsString());
                case "buyer" -> change.buyer(value.getAsString());
                case "ttlMs" -> change.ttl(millis(value));
                case "ifVersion" -> change.ifVersion(value.getAsLong());
                case "guarded" -> change.under(hold);
                case "perBuyer" -> change.perBuyer(value.getAsLong());
                case "countedAt" -> change.countedAt(Instant.parse(value.getAsString()));
                case "allowShortfall" -> change.allowShortfall();
                case "commit" -> change.commit();
                case "restock" -> value.getAsBoolean() ? change : change.noRestock();
                case "late" -> change.late();
                default -> change;
            };
        }
        return change;
    }

    private List<Movement> movements(JsonObject order) {
        Movements movements = client.inventory().movements();
        movements = order.has("after") ? movements.after(number(order, "after")) : movements;
        movements = order.has("sku") ? movements.ofSku(text(order, "sku")) : movements;
        movements = order.has("reservation") ? movements.ofReservation(text(order, "reservation")) : movements;
        movements = order.has("type") ? movements.ofType(text(order, "type")) : movements;
        movements = order.has("since") ? movements.since(Instant.parse(text(order, "since"))) : movements;
        movements = order.has("until") ? movements.until(Instant.parse(text(order, "until"))) : movements;
        List<Movement> seen = new ArrayList<>();
        for (Movement movement : order.has("follow") ? movements.follow() : movements) {
            seen.add(movement);
            if (order.has("take") && seen.size() == number(order, "take")) {
                break;
            }
        }
        return seen;
    }

    private static JsonObject describe(Exception error) {
        String name = error.getClass().getSimpleName();
        JsonObject line = new JsonObject();
        line.addProperty("message", error.getMessage());
        line.addProperty(
                "error",
                switch (name) {
                    case "InterruptedException" -> "Cancelled";
                    case "IllegalArgumentException", "NumberFormatException" -> "BadArgument";
                    case "ArithmeticException" -> "WorkFailed";
                    default -> name.replace("Exception", "").replaceAll("^Lockstock$", "LockstockError");
                });
        if (error instanceof LockstockException.InsufficientStock refusal) {
            line.add("short", JSON.toJsonTree(refusal.shortages()));
        } else if (error instanceof LockstockException.Outdated refusal) {
            line.addProperty("latest", refusal.latest());
        } else if (error instanceof LockstockException.OutcomeUnknown failure) {
            line.addProperty("key", failure.key());
        }
        return line;
    }

    private void say(Object result) {
        out.println("{\"result\":" + JSON.toJson(result) + "}");
    }

    private Latch latch(JsonObject order) {
        return client.getCountDownLatch(text(order, "name"));
    }

    private static Map<String, Long> items(JsonObject order) {
        Map<String, Long> items = new HashMap<>();
        order.getAsJsonObject("items").asMap().forEach((sku, count) -> items.put(sku, count.getAsLong()));
        return items;
    }

    private static String text(JsonObject order, String name) {
        return order.has(name) ? order.get(name).getAsString() : null;
    }

    private static long number(JsonObject order, String name) {
        return order.get(name).getAsLong();
    }

    private static Duration millis(JsonElement value) {
        return Duration.ofMillis(value.getAsLong());
    }
}
