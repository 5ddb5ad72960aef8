import { type Check, isLatch, isMovementPage, isReservation, isStock, isStockList } from "./answers.js";
import { LockstockError } from "./errors.js";
import { holding } from "./holding.js";
import { ANSWER_TIME_MS, Session } from "./session.js";
import { nextPollMs, now } from "./time.js";
import type {
  AdjustOptions,
  BasketOptions,
  Cancellable,
  ChangeOptions,
  ClientOptions,
  GuardedOptions,
  Item,
  LockOptions,
  Movement,
  MovementOptions,
  PoolOptions,
  RefundOptions,
  Reservation,
  SaleOptions,
  SetStockOptions,
  Stock,
  Work,
} from "./types.js";
import { duration, options, segment } from "./wire.js";

type Query = { [field: string]: unknown } | Cancellable;

/** The most SKUs that one read may name, and the most items on a page. */
const [SKUS_PER_READ, PAGE] = [100, 1000];
/** A URL may have 16 KiB with its headers. */
const QUERY_BYTES = 7000;

/** Every method also takes a `signal`. A change that is aborted may have been applied: repeat it with its `key`. */
export class Client {
  readonly #session: Session;

  constructor(settings: ClientOptions) {
    this.#session = new Session(settings);
  }

  /**
   * Holds a lock, or all of several, while `work` runs, and returns its result. It is not reentrant.
   * Throws `LockBusy` if the wait ends first, and `LockLost` if the lock was lost before the work ended.
   */
  async withLock<T>(names: string | readonly string[], terms: LockOptions, work: Work<T>): Promise<T> {
    const { shared, ...rest } = options(terms);
    const paths = new Map([names].flat().map((name) => [name, `/locks/${segment(name)}`]));
    if (rest.slots !== undefined && paths.size > 1) throw new TypeError("slots takes one name");
    return holding(this.#session, paths, { ...rest, mode: shared ? "shared" : undefined }, work);
  }

  /** Like `withLock`, for members of a pool. */
  async withPool<T>(name: string, terms: PoolOptions, work: Work<T>): Promise<T> {
    return holding(this.#session, new Map([[name, `/pools/${segment(name)}/acquire`]]), options(terms), work);
  }

  /** Does nothing if the latch exists, closed and with this count. */
  async createLatch(name: string, latch: Cancellable & { count: number; ttlMs?: number }): Promise<void> {
    await this.#change("PUT", `/latches/${segment(name)}`, isLatch(name), latch);
  }

  /** Returns how many remain. Each `party` counts once, so a job that runs again does no harm. */
  async countDown(name: string, count: Cancellable & { party?: string } = {}): Promise<number> {
    const path = `/latches/${segment(name)}/count-down`;
    return (await this.#change<{ remaining: number }>("POST", path, isLatch(name), count)).remaining;
  }

  /** Whether the latch opened in time. The wait has no end unless one is given. */
  async waitForLatch(name: string, wait: Cancellable & { waitMs?: number } = {}): Promise<boolean> {
    const { waitMs = Number.POSITIVE_INFINITY, ...rest } = options(wait);
    const [path, deadline] = [`/latches/${segment(name)}`, now() + duration("waitMs", waitMs)];
    const nextTry = () => {
      const fields = { timeoutMs: nextPollMs(deadline) };
      const timeoutMs = fields.timeoutMs + ANSWER_TIME_MS;
      return { ...rest, method: "GET", path: `${path}/wait`, check: isLatch(name), fields, timeoutMs };
    };
    // Even a wait without end gives up on an address that does not answer at the start.
    if ((await this.#get<{ open: boolean }>(path, isLatch(name), rest)).open) return true;
    while (now() < deadline) {
      try {
        await this.#session.insist(nextTry, deadline);
        return true;
      } catch (error) {
        if (!(error instanceof LockstockError && error.code === "latch_closed")) throw error;
      }
    }
    return false;
  }

  async stock(sku: string, read: Cancellable = {}): Promise<Stock> {
    return this.#get(`/stock/${segment(sku)}`, isStock(sku), read);
  }

  /** Those of these SKUs that exist, in this order. They are read up to 100 at a time, each batch as of one instant. */
  async stocks(skus: readonly string[], read: Cancellable = {}): Promise<Stock[]> {
    if (!Array.isArray(skus)) throw new TypeError("skus must be a list");
    const found = new Map<string, Stock>();
    for (const sku of batches(skus)) {
      const check = isStockList((its) => sku.includes(its));
      const { items } = await this.#get<{ items: Stock[] }>("/stock", check, { ...options(read), sku });
      for (const item of items) found.set(item.sku, item);
    }
    return skus.flatMap((sku) => found.get(sku) ?? []);
  }

  /** Every SKU, or those that start with `prefix` and have at most `maxAvailable`, in the order of their names. */
  async *listStock(list: Cancellable & { prefix?: string; maxAvailable?: number } = {}): AsyncGenerator<Stock, void> {
    const { prefix, ...rest } = options(list);
    const check = isStockList((sku) => sku.startsWith(prefix ?? ""));
    let cursor: string | undefined;
    do {
      const fields = { ...rest, prefix: prefix || undefined, limit: PAGE, cursor };
      const page = await this.#get<{ items: Stock[]; nextCursor: string | null }>("/stock", check, fields);
      yield* page.items;
      cursor = page.nextCursor ?? undefined;
    } while (cursor);
  }

  /** Creates or overwrites a SKU. What is left out stays. */
  async setStock(sku: string, settings: SetStockOptions): Promise<Stock> {
    return this.#change("PUT", `/stock/${segment(sku)}`, isStock(sku), settings);
  }

  /** Sells, or throws `InsufficientStock`. */
  async decrement(sku: string, sale: SaleOptions = {}): Promise<Stock> {
    return this.#change("POST", `/stock/${segment(sku)}/decrement`, isStock(sku), sale);
  }

  async increment(sku: string, addition: SaleOptions = {}): Promise<Stock> {
    return this.#change("POST", `/stock/${segment(sku)}/increment`, isStock(sku), addition);
  }

  /** Adds a signed number to each SKU, all or none: a delivery, a breakage or a transfer. */
  async adjust(adjustment: AdjustOptions & { items: readonly { sku: string; change: number }[] }): Promise<Stock[]> {
    const check = isStockList((sku) => adjustment.items.some((item) => `${item.sku}` === sku));
    return (await this.#change<{ items: Stock[] }>("POST", "/stock-adjustments", check, adjustment)).items;
  }

  /** Holds a basket, all or none, or with `commit` sells it at once. */
  async reserve(basket: BasketOptions & { commit?: boolean }): Promise<Reservation> {
    return this.#change("POST", "/reservations", isReservation(), basket);
  }

  /** Replaces the lines of the reservation with your own `id`, and starts its `ttlMs` again. */
  async setCart(id: string, cart: BasketOptions & { ifVersion?: number }): Promise<Reservation> {
    return this.#change("PUT", `/reservations/${segment(id)}`, isReservation(id), cart);
  }

  async reservation(id: string, read: Cancellable = {}): Promise<Reservation> {
    return this.#get(`/reservations/${segment(id)}`, isReservation(id), read);
  }

  async renewReservation(id: string, renewal: Cancellable & { ttlMs: number }): Promise<Reservation> {
    const { signal, ...fields } = options(renewal);
    const path = `/reservations/${segment(id)}/renew`;
    return this.#session.send({ method: "POST", path, check: isReservation(id), fields, signal });
  }

  /**
   * Sells a reservation, or only these `items` of it. With `late`, also an expired one whose units are available.
   * Give the `version` that was paid for as `ifVersion`: a cart that was edited since throws `VersionMismatch`.
   */
  async commit(
    id: string,
    sale: ChangeOptions & { items?: readonly Item[]; late?: boolean; ifVersion?: number } = {},
  ): Promise<Reservation> {
    return this.#change("POST", `/reservations/${segment(id)}/commit`, isReservation(id), sale);
  }

  async cancel(id: string, change: ChangeOptions = {}): Promise<Reservation> {
    return this.#change("DELETE", `/reservations/${segment(id)}`, isReservation(id), change);
  }

  /** Returns these `items` of a committed reservation, or all that is left. Each `refund` id counts once. */
  async refund(id: string, refund: RefundOptions): Promise<Reservation> {
    return this.#change("POST", `/reservations/${segment(id)}/refund`, isReservation(id), refund);
  }

  /** The `after` from which `movements` gives only what happens from now on. Take it before you read the stock. */
  async newestMovementId(read: Cancellable = {}): Promise<number> {
    const fields = { ...options(read), newestFirst: true, limit: 1 };
    return (await this.#get<{ nextAfter: number }>("/movements", isMovementPage(), fields)).nextAfter;
  }

  /** Each movement once, oldest first. */
  async *movements(reader: MovementOptions = {}): AsyncGenerator<Movement, void> {
    type Page = { items: Movement[]; nextAfter: number; hasMore: boolean };
    const { follow, signal, ...query } = options(reader);
    const check = isMovementPage(query.sku);
    let page = await this.#get<Page>("/movements", check, { ...query, limit: PAGE, signal });
    while (follow || page.hasMore || page.items.length > 0) {
      yield* page.items;
      query.after = page.nextAfter;
      const waitMs = follow ? nextPollMs(Number.POSITIVE_INFINITY) : 0;
      const request = { method: "GET", path: "/movements", check, signal, timeoutMs: waitMs + ANSWER_TIME_MS };
      const until = follow ? Number.POSITIVE_INFINITY : undefined;
      page = await this.#session.send<Page>({ ...request, fields: { ...query, limit: PAGE, waitMs } }, until);
    }
  }

  #get<T>(path: string, check: Check, { signal, ...fields }: Cancellable & Query): Promise<T> {
    return this.#session.send({ method: "GET", path, check, fields, signal });
  }

  #change<T>(method: string, path: string, check: Check, change: GuardedOptions & { ifVersion?: number }): Promise<T> {
    const { key, ifVersion, under, signal, ...rest } = options(change);
    const fields = { ...rest, lock: under?.name };
    return this.#session.change({ method, path, check, fields, key, ifVersion, token: under?.token, signal });
  }
}

function batches(skus: readonly string[]): string[][] {
  const all: string[][] = [];
  let bytes = 0;
  for (const sku of skus) {
    const [last, size] = [all.at(-1), segment(sku).length];
    const fits = last && last.length < SKUS_PER_READ && bytes + size <= QUERY_BYTES;
    if (fits) last.push(sku);
    else all.push([sku]);
    bytes = fits ? bytes + size : size;
  }
  return all;
}
