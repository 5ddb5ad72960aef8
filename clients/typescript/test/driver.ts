// Does with the client what the scenarios ask. clients/tests/drivers.py describes the lines.

import { on } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { Client, type Hold, InsufficientStock, LockBusy, OutcomeUnknown, Outdated } from "lockstock";

// biome-ignore lint/suspicious/noExplicitAny: each order has arguments of its own
type Order = Record<string, any>;

const input = createInterface({ input: process.stdin });
const lines = on(input, "line");
let client: Client;
let crowd: Promise<unknown>[] = [];
let cancel = new AbortController();
input.on("line", (line) => JSON.parse(line).do === "cancel" && cancel.abort());
input.on("close", () => process.exit());

const say = (line: object) => console.log(JSON.stringify(line));
const toItems = (counts: Order, field = "amount") =>
  Object.entries(counts).map(([sku, count]) => ({ sku, [field]: count }));

async function nextOrder(): Promise<Order> {
  const order = JSON.parse((await lines.next()).value[0]);
  return order.do === "cancel" ? nextOrder() : order;
}

/** Obeys orders, inside a block if there is a `hold`. */
async function serve(hold?: Hold): Promise<void> {
  for (;;) {
    const { do: what, ...order } = await nextOrder();
    if (what === "leave") return;
    if (what === "fail") throw new RangeError("the work failed");
    if (!hold) cancel = new AbortController();
    try {
      say({ result: (await obey(what, order, hold)) ?? null });
    } catch (error) {
      say(describe(error as Error));
    }
  }
}

async function block(hold: Hold): Promise<void> {
  say({ result: { ...hold, token: undefined, signal: undefined } });
  await serve(hold);
}

async function obey(what: string, order: Order, hold?: Hold): Promise<unknown> {
  const { name, names, sku, id, guarded, ...rest } = order;
  const options = { ...rest, signal: cancel.signal, ...(guarded && { under: hold }) };
  if (rest.items) options.items = toItems(rest.items, what === "adjust" ? "change" : "amount");
  for (const field of ["countedAt", "since", "until"]) if (rest[field]) options[field] = new Date(rest[field]);
  if (rest.amount === "NaN") options.amount = Number.NaN;
  switch (what) {
    case "connect":
      client = new Client(options);
      return;
    case "lock":
      return client.withLock(names, options, block);
    case "pool":
      return client.withPool(name, options, block);
    case "is_lost":
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, rest.afterMs);
      return hold?.signal.aborted;
    case "await_loss":
      return setTimeout(60_000, false, { signal: hold?.signal }).catch(() => true);
    case "create_latch":
      return client.createLatch(name, options);
    case "count_down":
      return client.countDown(name, options);
    case "wait_for_latch":
      return client.waitForLatch(name, options);
    case "stock":
    case "decrement":
    case "increment":
      return client[what](sku, options);
    case "stocks":
      return client.stocks(rest.skus);
    case "list_stock": {
      const all = [];
      for await (const stock of client.listStock(options)) all.push(stock);
      return all;
    }
    case "newest_movement_id":
      return client.newestMovementId();
    case "crowd":
      crowd = Array.from({ length: rest.count }, () => client.withLock(names, {}, () => {}));
      return;
    case "join_crowd":
      return (await Promise.all(crowd)).length;
    case "set_stock":
      return client.setStock(sku, options);
    case "adjust":
    case "reserve":
      return client[what](options);
    case "set_cart":
      return client.setCart(id, options);
    case "renew_reservation":
      return client.renewReservation(id, options);
    case "cancel_reservation":
      return client.cancel(id, options);
    case "reservation":
    case "commit":
    case "refund":
      return client[what](id, options);
    case "movements": {
      const { take, ...reader } = options;
      const seen = [];
      for await (const movement of client.movements({ ...reader, sku })) if (seen.push(movement) === take) break;
      return seen;
    }
    default:
      throw new Error(`no such order: ${what}`);
  }
}

function describe(error: Error): object {
  const common: Order = { AbortError: "Cancelled", TypeError: "BadArgument", RangeError: "WorkFailed" };
  return {
    error: error instanceof LockBusy ? "LockBusy" : (common[error.name] ?? error.name),
    message: error.message,
    ...(error instanceof InsufficientStock && { short: error.short }),
    ...(error instanceof Outdated && { latest: error.latest }),
    ...(error instanceof OutcomeUnknown && { key: error.key }),
  };
}

await serve();
