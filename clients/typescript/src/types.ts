import type * as api from "./openapi.js";
import type { CamelCased } from "./wire.js";

export interface ClientOptions {
  url: string;
  apiKey?: string | undefined;
  /** How long a call is repeated through an outage: 10 s unless given. A wait rides one out to its own end. */
  retryForMs?: number;
}

export interface Cancellable {
  signal?: AbortSignal | undefined;
}

export interface HoldOptions extends Cancellable {
  /** Without end unless given. 0 tries once. */
  waitMs?: number;
  /** The lease: how long the lock outlives a holder that dies. 30 s unless given. */
  ttlMs?: number;
  /** The label that others see. */
  owner?: string;
  /** From -100 to 100. Higher waits ahead of lower. */
  priority?: number;
  /** Such as a pipeline's number. Throws `Outdated` if a higher one waits or was granted. */
  sequence?: number;
  /** How long this name's events are kept from now on. */
  historyMs?: number;
  overrideFreeze?: boolean;
}

export interface LockOptions extends HoldOptions {
  /** Lets other readers in. */
  shared?: boolean;
  /** Lets in so many holders, each with a `slot`. */
  slots?: number;
}

export interface PoolOptions extends HoldOptions {
  /** So many of any members: 1 unless given. */
  permits?: number;
  /** This one member. */
  member?: string;
}

export interface Hold {
  /** Of several names, the first in sorted order. */
  readonly name: string;
  /** Greater than that of every earlier grant of `name`. */
  readonly fence: number;
  readonly fences: Readonly<Record<string, number>>;
  readonly slot: number | null;
  readonly members: readonly string[];
  /** Keep it secret: it renews and releases the lock. */
  readonly token: string;
  /** Aborts with `LockLost` before the lease can have ended or when an eviction is noticed, and with your own signal. */
  readonly signal: AbortSignal;
}

export type Work<T> = (hold: Hold) => T | PromiseLike<T>;

export interface ChangeOptions extends Cancellable {
  /** Such as an order number. Calls with one key have one effect within the service's idempotency window. */
  key?: string;
  reference?: string;
  reason?: string;
}

export interface GuardedOptions extends ChangeOptions {
  /** Throws `LockLost`, and changes nothing, unless this hold still stands. */
  under?: Hold;
}

export interface SaleOptions extends GuardedOptions {
  /** 1 unless given. */
  amount?: number;
  buyer?: string;
}

export interface AdjustOptions extends GuardedOptions {
  allowShortfall?: boolean;
}

export interface SetStockOptions extends AdjustOptions {
  quantity?: number;
  perBuyer?: number;
  /** When the quantity was true. The changes since then are added to it. */
  countedAt?: Date;
  ifVersion?: number;
}

export interface BasketOptions extends ChangeOptions {
  items: readonly Item[];
  ttlMs?: number;
  buyer?: string;
}

export interface RefundOptions extends ChangeOptions {
  refund: string;
  items?: readonly Item[];
  /** False puts no units back on sale, as for damaged goods. */
  restock?: boolean;
}

export interface MovementOptions extends Cancellable {
  /** The `id` of the last movement that you have seen. */
  after?: number | undefined;
  sku?: string;
  reservation?: string;
  /** Such as `commit` or `refund`. */
  type?: string;
  since?: Date;
  until?: Date;
  /** Waits for more, through any outage. */
  follow?: boolean;
}

export type Item = Pick<api.ReservedItem, "sku" | "amount">;
export type Stock = CamelCased<api.StockView>;
export type Reservation = CamelCased<api.Reservation>;
export type Movement = CamelCased<api.Movement>;

/** Which further members it has depends on its `code`. */
export interface Problem extends Pick<api.Problem, "code" | "detail"> {
  [member: string]: unknown;
}
