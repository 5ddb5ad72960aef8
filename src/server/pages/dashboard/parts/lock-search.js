// Which locks a list shows, with or without a search.

import { list, MAX_PAGE, pathOf, read, scan } from "../api.js";
import { LOCK_EVENTS } from "./events.js";
import { orRefusal } from "./filters.js";
import { contains, distinct, exactFirst } from "./matches.js";
import { holdsOf } from "./timeline.js";

/** @import {Bar} from "./timeline.js" */
/** @import {Listing, Lock, LockEvent} from "../types.js" */
/**
 * `unlisted` has the holds that match a search, but are not among the first 100 that a lock's view has.
 * @typedef {Lock & {unlisted?: Bar[]}} FoundLock
 */

const nameOf = (/** @type {{name: string}} */ { name }) => name;

/**
 * A page of `count` locks by name. The longest queues and an exact match lead the first page, and are on no other.
 * @param {number} count @param {string | undefined} search @param {string} [cursor] @returns {Promise<Listing<FoundLock>>}
 */
export async function readLocks(count, search, cursor) {
  /** @type {[Listing<Lock>, Listing<Lock>, Lock[]]} */
  const [awaited, byName, exact] = await Promise.all([
    list("locks", count, { search, sort: "waiters" }, scan),
    list("locks", count, { search, cursor }, search ? scan : read),
    search ? readExact(search) : [],
  ]);
  // The order by queue may be a few seconds old, so the list by name has the last word where it is whole.
  const leading = [...exact, ...(byName.next || cursor ? awaited.items : [])];
  const locks = cursor
    ? byName.items.filter((lock) => !leading.some(({ name }) => name === lock.name))
    : distinct([...byName.items, ...leading], nameOf).sort((a, b) => b.waiter_count - a.waiter_count);
  if (!search) return { ...byName, items: locks };
  const found = exactFirst(locks, search, nameOf).map((lock) => withMatchingOwners(lock, search));
  return { ...byName, items: await Promise.all(found) };
}

/** The lock of exactly this name, if it is in use or has history. @param {string} name @returns {Promise<Lock[]>} */
async function readExact(name) {
  /** @type {[Listing<Lock>, Listing<LockEvent>]} */
  const [starting, events] = await Promise.all([
    list("locks", 1, { prefix: name }, scan),
    // A search may be no legal name, or one outside the key's prefixes, and still be part of other names.
    orRefusal(list("events", 1, { name, type: LOCK_EVENTS }, scan)),
  ]);
  if (starting.items[0]?.name === name) return starting.items;
  return events.items.length ? [await scan(pathOf("locks", name))] : [];
}

/**
 * The service searches all of a lock's owners, but shows only the first 100 holders and waiters. The other waiters are
 * in the queue's own list. The other holders are in no list, but their grants are among the events.
 * @param {Lock} lock @param {string} search @returns {Promise<FoundLock>}
 */
async function withMatchingOwners(lock, search) {
  if (contains(lock.name, search)) return lock;
  /** @type {FoundLock} */
  const found = { ...lock };
  if (lock.waiter_count > lock.waiters.length) {
    found.waiters = (await list(`${pathOf("locks", lock.name)}/waiters`, Infinity, {}, scan)).items;
  }
  if (lock.holder_count > lock.holders.length) {
    /** @type {Listing<LockEvent>} */
    const events = await list("events", MAX_PAGE, { name: lock.name }, scan);
    const listed = new Set(holdsOf([lock], []).map((hold) => hold.key));
    const holds = holdsOf([], events.items).filter((hold) => hold.state === "held" && !listed.has(hold.key));
    found.unlisted = holds.filter((hold) => contains(hold.owner, search));
  }
  return found;
}
