// The service's API, and its clock as far as the answers reveal it.

/**
 * @typedef {{id: string, owner: string | null, mode: string, count: number, slot: number | null, fence: number,
 *   ttl_ms: number, acquired_at: string, expires_at: string}} Holder
 * @typedef {{id: string, owner: string | null, mode: string, since: string}} Waiter
 * @typedef {{name: string, locked: boolean, mode: string | null, slots: number | null, holder_count: number,
 *   waiter_count: number, holders: Holder[], waiters: Waiter[]}} Lock
 * @typedef {{sku: string, quantity: number, reserved: number, available: number, per_buyer: number | null}} Stock
 * @typedef {{id: string, type: string, name: string, owner: string | null, fence: number | null,
 *   actor: string | null, at: string}} LockEvent
 * @typedef {{name: string | null, role: string, prefixes: string[] | null}} Identity
 */
/** @template T @typedef {{items: T[], next_cursor?: string | null}} Page */

const KEY_ITEM = "lockstock-key";
const TIMEOUT_MS = 8000;

export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY_ITEM) !== null;
/** @param {string} key */
export const setKey = (key) => sessionStorage.setItem(KEY_ITEM, key);
export const forgetKey = () => sessionStorage.removeItem(KEY_ITEM);

/**
 * @template T
 * @param {string} path Relative to the page, so that the service may sit under a proxy's sub-path.
 * @param {object} [body] Makes it a POST.
 * @returns {Promise<T>}
 */
export async function call(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY_ITEM)}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `The answer was ${response.status}.`);
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? error.message : "The service does not answer.");

let clockOffsetMs = 0;

/** The time on the store's clock, which this device's may be far from. */
export const now = () => Date.now() + clockOffsetMs;

/** @param {Lock[]} locks Just read. */
export function setClock(locks) {
  const holder = locks.flatMap((lock) => lock.holders)[0];
  if (!holder) return;
  const offsetMs = Date.parse(holder.expires_at) - holder.ttl_ms - Date.now();
  // Following every wobble of the network would make the bars jitter.
  if (Math.abs(offsetMs - clockOffsetMs) > 250) clockOffsetMs = offsetMs;
}
