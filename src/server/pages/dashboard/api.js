// Requests to the service. Paths are relative to the page, so that the service may sit under a proxy's sub-path.

import { setClock } from "./clock.js";

/** @import {Listing, Movement, MovementPage} from "./types.js" */
/** @typedef {Record<string, string | string[] | number | undefined>} Query Empty values are left out. */

const KEY_ITEM = "lockstock-key";
const TIMEOUT_MS = 10_000;
/** The most that the service puts on one page of a list. */
export const MAX_PAGE = 1000;
/** A scan's answer is reused for this long, or for `SCAN_REST` times as long as it took if that is longer. */
const SCAN_REUSE_MS = 3000;
const SCAN_REST = 20;
/** A read that a busy store turns away is sent this often in all, with this pause between. */
const BUSY_TRIES = 3;
const BUSY_PAUSE_MS = 1000;

/** An answer that is not a success. */
class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {unknown} error @param {number[]} statuses @returns {error is Refusal} */
export const isRefusal = (error, ...statuses) => error instanceof Refusal && statuses.includes(error.status);

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? error.message : "The service does not answer.");

/** @type {Map<string, {answer: Promise<any>, freshUntil: number}>} */
const scans = new Map();

export const hasKey = () => sessionStorage.getItem(KEY_ITEM) !== null;

/** @param {string | null} key */
export function setKey(key) {
  if (key === null) sessionStorage.removeItem(KEY_ITEM);
  else sessionStorage.setItem(KEY_ITEM, key);
  scans.clear();
}

/** @param {string} kind Such as `locks`. @param {string} name */
export const pathOf = (kind, name) => `${kind}/${encodeURIComponent(name)}`;

/** @param {string} path @param {Query} query */
export function withQuery(path, query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value ? [[name, `${value}`]] : [])),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/** @param {string} url @param {RequestInit} [request] @returns {Promise<any>} */
async function send(url, request = {}) {
  const headers = new Headers(request.headers);
  if (hasKey()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(KEY_ITEM)}`);
  const response = await fetch(url, {
    ...request,
    headers,
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `The answer was ${response.status}.`);
}

/**
 * A view needs all of its answers, so one that meets a busy store is asked for again before the others are given up.
 * @template T @param {string} path @param {Query} [query] @returns {Promise<T>}
 */
export async function read(path, query = {}) {
  for (let tries = 1; ; tries++) {
    try {
      return await send(withQuery(path, query));
    } catch (error) {
      if (!isRefusal(error, 429) || tries === BUSY_TRIES) throw error;
      await new Promise((resolve) => setTimeout(resolve, BUSY_PAUSE_MS));
    }
  }
}

/**
 * Like `read`, for totals and searches. They cost the store more, so their answers are reused for a while.
 * @template T @param {string} path @param {Query} [query] @returns {Promise<T>}
 */
export function scan(path, query = {}) {
  const [url, started] = [withQuery(path, query), performance.now()];
  for (const [known, { freshUntil }] of scans) if (freshUntil < started) scans.delete(known);
  const known = scans.get(url);
  if (known) return known.answer;

  const entry = { answer: read(url), freshUntil: Infinity };
  scans.set(url, entry);
  entry.answer.then(
    (answer) => {
      if (answer.now) setClock(answer.now);
      // The service reuses its own counts, and they must not grow much older here.
      const tookMs = "age_ms" in answer ? 0 : performance.now() - started;
      entry.freshUntil = performance.now() + Math.max(SCAN_REUSE_MS, SCAN_REST * tookMs);
    },
    () => scans.delete(url),
  );
  return entry.answer;
}

/**
 * Up to `count` items from `start` on. The service may give short or empty pages, so that can take several.
 * @template T
 * @param {number} count @param {string | undefined} start
 * @param {(limit: number, start: string | undefined) => Promise<Listing<T>>} readPage @returns {Promise<Listing<T>>}
 */
async function collect(count, start, readPage) {
  const address = location.hash;
  /** @type {T[]} */
  const items = [];
  let next = start;
  do {
    const page = await readPage(Math.min(MAX_PAGE, count - items.length), next);
    items.push(...page.items);
    next = page.next;
    // A search of a large store takes many pages, which nobody wants once the address has changed.
  } while (next && items.length < count && address === location.hash);
  return { items, next };
}

/**
 * Up to `count` items of a list, from its start or from the query's `cursor`.
 * @template T
 * @param {string} path @param {number} count @param {Query & {cursor?: string}} [query]
 * @param {typeof read} [ask] `scan` for a list that costs the store much.
 * @returns {Promise<Listing<T>>}
 */
export const list = (path, count, query = {}, ask = read) =>
  collect(count, query.cursor, async (limit, cursor) => {
    /** @type {{items: T[], next_cursor?: string | null}} */
    const page = await ask(path, { ...query, limit, cursor });
    return { items: page.items, next: page.next_cursor ?? undefined };
  });

/**
 * Like `list`, for the ledger, which goes by ids. The newest movement is first.
 * @param {number} count @param {Query & {before?: string}} query @returns {Promise<Listing<Movement>>}
 */
export const listMovements = (count, query) =>
  collect(count, query.before, async (limit, before) => {
    /** @type {MovementPage} */
    const page = await read("movements", { ...query, newest_first: "true", limit, before });
    return { items: page.items, next: page.next_before?.toString() };
  });

/**
 * Gives `fallback` in place of a refusal with this status.
 * @template T, F @param {number} status @param {F} fallback @param {Promise<T>} answer @returns {Promise<T | F>}
 */
export const unless = (status, fallback, answer) =>
  answer.catch((error) => (isRefusal(error, status) ? fallback : Promise.reject(error)));

/**
 * @template T
 * @param {"POST" | "PUT" | "DELETE"} method @param {string} path
 * @param {object} [fields] @param {Record<string, string>} [headers] @returns {Promise<T>}
 */
export const change = (method, path, fields, headers) =>
  send(path, { method, headers, body: JSON.stringify(fields) }).finally(() => scans.clear());
