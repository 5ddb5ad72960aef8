// Searching where the service does not: it finds pools, latches and events only by the start of a name.

import { list, MAX_PAGE, scan, unless } from "../api.js";
import { number } from "../words.js";
import { footnote } from "./frame.js";
import { pageOf } from "./pages.js";

/** @import {Query} from "../api.js" */
/** @import {Listing} from "../types.js" */

/** @param {string | null} text @param {string} search */
export const contains = (text, search) => Boolean(text?.toLowerCase().includes(search.toLowerCase()));

/**
 * Puts an exact match first, then one that differs only in case. The others keep their order.
 * @template T @param {T[]} items @param {string} search @param {(item: T) => string | null} textOf
 */
export function exactFirst(items, search, textOf) {
  const rank = (/** @type {T} */ item) =>
    textOf(item) === search ? 0 : textOf(item)?.toLowerCase() === search.toLowerCase() ? 1 : 2;
  return items.toSorted((a, b) => rank(a) - rank(b));
}

/** Keeps the first item of each name. @template T @param {T[]} items @param {(item: T) => string} nameOf */
export const distinct = (items, nameOf) => [...Map.groupBy(items, nameOf).values()].map(([first]) => first);

/**
 * The items whose name starts with the search, and those among the list's first whose name has it anywhere.
 * @template {{name: string}} T
 * @param {"pools" | "latches" | "events"} path @param {string} search @param {Query} [query]
 * @returns {Promise<Listing<T>>}
 */
export async function findByName(path, search, query = {}) {
  /** @type {(prefix?: string) => Promise<Listing<T>>} */
  const first = (prefix) => unless(501, { items: [] }, list(path, MAX_PAGE, { ...query, prefix }, scan));
  const all = await first();
  const starting = all.next ? (await first(search)).items : [];
  const found = [...starting, ...all.items].filter((item) => contains(item.name, search));
  const nameOf = (/** @type {T} */ item) => item.name;
  return { items: exactFirst(distinct(found, nameOf), search, nameOf), isPartial: Boolean(all.next) };
}

/**
 * A page of the list, or of what a search finds in it.
 * @template {{name: string}} T
 * @param {"pools" | "latches"} path @param {number} count @param {string | undefined} search @param {string} [after]
 * @returns {Promise<Listing<T>>}
 */
export async function listOrFind(path, count, search, after) {
  if (!search) return list(path, count, { cursor: after });
  /** @type {Listing<T>} */
  const found = await findByName(path, search);
  return { ...found, ...pageOf(found.items, count, after) };
}

/** Says what `findByName` may have missed. @param {string} things @param {Listing<unknown>} found */
export const partialNote = (things, found) =>
  found.isPartial &&
  footnote(
    `There are over ${number(MAX_PAGE)} ${things}. Beyond those, only the start of a name is searched, in the case that was typed.`,
  );
