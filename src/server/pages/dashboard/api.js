// Requests to the service. Paths are relative to the page, so that the service may sit under a proxy's sub-path.

import { setClock } from "./clock.js";

/** @import {Listing} from "./types.js" */
/** @typedef {Record<string, string | string[] | number | undefined>} Query Empty values are left out. */

const KEY_ITEM = "lockstock-key";
const TIMEOUT_MS = 10_000;
/** The most that the service puts on one page of a list. */
export const MAX_PAGE = 1000;
/** A scan's answer is reused for this long, or for `SCAN_REST` times as long as it took if that is longer. */
const SCAN_REUSE_MS = 3000;
const SCAN_REST = 20;

/** An answer that is not a success. */
export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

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

/** @template T @param {string} path @param {Query} [query] @returns {Promise<T>} */
export const read = (path, query = {}) => send(withQuery(path, query));

/**
 * Like `read`, for totals and searches. They cost the store more, so their answers are reused for a while.
 * @template T @param {string} path @param {Query} [query] @returns {Promise<T>}
 */
export function scan(path, query = {}) {
  const [url, started] = [withQuery(path, query), performance.now()];
  for (const [known, { freshUntil }] of scans) if (freshUntil < started) scans.delete(known);
  const known = scans.get(url);
  if (known) return known.answer;

  const entry = { answer: send(url), freshUntil: Infinity };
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
 * The first `count` items of a list, from as many pages as that takes.
 * @template T
 * @param {string} path @param {number} count @param {Query} [query] @returns {Promise<Listing<T>>}
 */
export async function list(path, count, query = {}) {
  const [fetchPage, address] = [query.search || query.sort ? scan : read, location.hash];
  /** @type {T[]} */
  const items = [];
  /** @type {string | undefined} */
  let cursor;
  do {
    /** @type {{items: T[], next_cursor?: string | null}} */
    const page = await fetchPage(path, { ...query, limit: Math.min(MAX_PAGE, count - items.length), cursor });
    items.push(...page.items);
    cursor = page.next_cursor ?? undefined;
    // A search of a large store takes many pages, which nobody wants once the address has changed.
  } while (cursor && items.length < count && address === location.hash);
  return { items, hasMore: cursor !== undefined };
}

/**
 * Gives `fallback` in place of a refusal with this status.
 * @template T, F @param {number} status @param {F} fallback @param {Promise<T>} answer @returns {Promise<T | F>}
 */
export const unless = (status, fallback, answer) =>
  answer.catch((error) => (error instanceof Refusal && error.status === status ? fallback : Promise.reject(error)));

/**
 * @template T
 * @param {"POST" | "PUT" | "DELETE"} method @param {string} path
 * @param {object} [fields] @param {Record<string, string>} [headers] @returns {Promise<T>}
 */
export const change = (method, path, fields, headers) =>
  send(path, { method, headers, body: JSON.stringify(fields) }).finally(() => scans.clear());
