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
  Reservation,
  SaleOptions,
  SetStockOptions,
  Stock,
  Work,
} from "./types.js";
import { duration, options, segment } from "./wire.js";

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
    await this.#change("PUT", `/latches/${segment(name)}`, latch);
  }

  /** Returns how many remain. Each `party` counts once, so a job that runs again does no harm. */
  async countDown(name: string, count: Cancellable & { party?: string } = {}): Promise<number> {
    return (await this.#change<{ remaining: number }>("POST", `/latches/${segment(name)}/count-down`, count)).remaining;
  }

  /** Whether the latch opened in time. The wait has no end unless one is given. */
  async waitForLatch(name: string, wait: Cancellable & { waitMs?: number } = {}): Promise<boolean> {
    const { waitMs = Number.POSITIVE_INFINITY, ...rest } = options(wait);
    const [path, deadline] = [`/latches/${segment(name)}`, now() + duration("waitMs", waitMs)];
    const nextTry = () => {
      const fields = { timeoutMs: nextPollMs(deadline) };
      return { ...rest, method: "GET", path: `${path}/wait`, fields, timeoutMs: fields.timeoutMs + ANSWER_TIME_MS };
    };
    // Even a wait without end gives up on an address that does not answer at the start.
    if ((await this.#get<{ open: boolean }>(path, rest)).open) return true;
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
    return this.#get(`/stock/${segment(sku)}`, read);
  }

  /** Creates or overwrites a SKU. What is left out stays. */
  async setStock(sku: string, settings: SetStockOptions): Promise<Stock> {
    return this.#change("PUT", `/stock/${segment(sku)}`, settings);
  }

  /** Sells, or throws `InsufficientStock`. */
  async decrement(sku: string, sale: SaleOptions = {}): Promise<Stock> {
    return this.#change("POST", `/stock/${segment(sku)}/decrement`, sale);
  }

  async increment(sku: string, addition: SaleOptions = {}): Promise<Stock> {
    return this.#change("POST", `/stock/${segment(sku)}/increment`, addition);
  }

  /** Adds a signed number to each SKU, all or none: a delivery, a breakage or a transfer. */
  async adjust(adjustment: AdjustOptions & { items: readonly { sku: string; change: number }[] }): Promise<Stock[]> {
    return (await this.#change<{ items: Stock[] }>("POST", "/stock-adjustments", adjustment)).items;
  }

  /** Holds a basket, all or none, or with `commit` sells it at once. */
  async reserve(basket: BasketOptions & { commit?: boolean }): Promise<Reservation> {
    return this.#change("POST", "/reservations", basket);
  }

  /** Replaces the lines of the reservation with your own `id`, and starts its `ttlMs` again. */
  async setCart(id: string, cart: BasketOptions & { ifVersion?: number }): Promise<Reservation> {
    return this.#change("PUT", `/reservations/${segment(id)}`, cart);
  }

  async reservation(id: string, read: Cancellable = {}): Promise<Reservation> {
    return this.#get(`/reservations/${segment(id)}`, read);
  }

  async renewReservation(id: string, renewal: Cancellable & { ttlMs: number }): Promise<Reservation> {
    const { signal, ...fields } = options(renewal);
    return this.#session.send({ method: "POST", path: `/reservations/${segment(id)}/renew`, fields, signal });
  }

  /** Sells a reservation, or only these `items` of it. With `late`, also an expired one whose units are available. */
  async commit(
    id: string,
    sale: ChangeOptions & { items?: readonly Item[]; late?: boolean } = {},
  ): Promise<Reservation> {
    return this.#change("POST", `/reservations/${segment(id)}/commit`, sale);
  }

  async cancel(id: string, change: ChangeOptions = {}): Promise<Reservation> {
    return this.#change("DELETE", `/reservations/${segment(id)}`, change);
  }

  /** Returns these `items` of a committed reservation, or all that is left. Each `refund` id counts once. */
  async refund(id: string, refund: ChangeOptions & { refund: string; items?: readonly Item[] }): Promise<Reservation> {
    return this.#change("POST", `/reservations/${segment(id)}/refund`, refund);
  }

  /** Each movement once, oldest first. */
  async *movements(reader: MovementOptions = {}): AsyncGenerator<Movement, void> {
    type Page = { items: Movement[]; nextAfter: number | null };
    const { follow, signal, ...query } = options(reader);
    let page = await this.#get<Page>("/movements", { ...query, limit: 1000, signal });
    while (follow || page.items.length > 0) {
      yield* page.items;
      query.after = page.nextAfter ?? query.after;
      const waitMs = follow ? nextPollMs(Number.POSITIVE_INFINITY) : 0;
      const request = { method: "GET", path: "/movements", signal, timeoutMs: waitMs + ANSWER_TIME_MS };
      const until = follow ? Number.POSITIVE_INFINITY : undefined;
      page = await this.#session.send<Page>({ ...request, fields: { ...query, limit: 1000, waitMs } }, until);
    }
  }

  #get<T>(path: string, { signal, ...fields }: Cancellable & { limit?: number }): Promise<T> {
    return this.#session.send({ method: "GET", path, fields, signal });
  }

  #change<T>(method: string, path: string, change: GuardedOptions & { ifVersion?: number }): Promise<T> {
    const { key, ifVersion, under, signal, ...rest } = options(change);
    const fields = { ...rest, lock: under?.name };
    return this.#session.change({ method, path, fields, key, ifVersion, token: under?.token, signal });
  }
}
