// Who holds a lock, and who waits for it.

import { linkTo } from "../address.js";
import { list } from "../api.js";
import { msSince } from "../clock.js";
import { h } from "../dom.js";
import { counted, duration, number } from "../words.js";
import { evictButton } from "./evict.js";
import { badge, command, empty, facts, link, nameLink, owner, quiet } from "./frame.js";

/** @import {Holder, Listing, Lock, Waiter} from "../types.js" */

/** A list shows this many of a lock's holders, and of its waiters. */
const BRIEF_ROWS = 3;
/** A lease is shown as about to end once it has less than this share left, and less than this time. */
const LOW_SHARE = 0.2;
const LOW_MS = 10_000;

/**
 * The locks with a queue, the longest first, and then the others by name.
 * @param {number} count @param {string | undefined} search @returns {Promise<Listing<Lock>>}
 */
export async function readLocks(count, search) {
  /** @type {Listing<Lock>[]} */
  const [awaited, byName] = await Promise.all([
    list("locks", count, { search, sort: "waiters" }),
    list("locks", count, { search }),
  ]);
  // The order by queue may be a few seconds old, so the list by name has the last word where it is whole.
  const locks = new Map([...(byName.hasMore ? awaited.items : []), ...byName.items].map((lock) => [lock.name, lock]));
  const items = [...locks.values()].sort((a, b) => b.waiter_count - a.waiter_count);
  return { items: items.slice(0, count), hasMore: byName.hasMore };
}

/** @param {Lock[]} locks @param {string | undefined} search */
export function lockList(locks, search) {
  if (locks.length) {
    const rows = locks.map((lock) => lockRow(lock, search));
    return h("ul", { class: "rows" }, rows);
  }
  if (search) return quiet("No lock or owner matches the search.");
  const example = command("POST", "locks", "deploy", "-d ttl=1m -d owner=me");
  return empty("No lock is held", "Take one from a terminal, and watch its lease run down here.", example);
}

/** @param {Lock} lock @param {string} [search] */
function lockRow(lock, search = "") {
  const isFound = (/** @type {Holder | Waiter} */ it) =>
    Boolean(it.owner?.toLowerCase().includes(search.toLowerCase()));
  /** Those whom the search found are not hidden behind the others. @type {<T extends Holder | Waiter>(all: T[]) => T[]} */
  const brief = (all) => (search && all.some(isFound) ? all.filter(isFound) : all).slice(0, BRIEF_ROWS);
  const [holders, waiters] = [brief(lock.holders), brief(lock.waiters)];
  const more = (/** @type {number} */ count, /** @type {string} */ noun) =>
    count > 0 && h("li", { class: "more" }, link(linkTo("locks", lock.name), counted(count, `more ${noun}`)));

  const chips = waiters.map((waiter) =>
    h("li", { class: "waiter chip", key: waiter.id }, waiterCells(lock, waiter, lock.waiters.indexOf(waiter))),
  );
  return h(
    "li",
    { class: "lock", key: lock.name },
    h("div", { class: "title" }, h("h3", {}, nameLink("locks", lock.name)), lockBadges(lock)),
    h("ul", {}, holderRows(lock, holders), more(lock.holder_count - holders.length, "holder")),
    chips.length > 0 &&
      h("ol", { class: "chips", "aria-label": "Waiters" }, chips, more(lock.waiter_count - chips.length, "waiter")),
  );
}

/** @param {Lock} lock */
export function lockBadges(lock) {
  const isPool = lock.holders.some((holder) => holder.members?.length);
  const mode = lock.slots ? `${number(lock.holder_count)} of ${counted(lock.slots, "slot")}` : lock.mode;
  return [
    lock.holder_count > 0 && badge(lock.mode === "shared" ? "shared" : "good", isPool ? "pool" : (mode ?? "")),
    lock.damaged && badge("bad", "damaged"),
    !lock.damaged && !lock.holder_count && badge("plain", lock.locked ? "kept for a waiter" : "no holder"),
    lock.waiter_count > 0 && badge("warning", `${number(lock.waiter_count)} waiting`),
    lock.freeze && badge("bad", "frozen"),
  ];
}

/** @param {Lock} lock @param {Holder[]} holders */
export const holderRows = (lock, holders) => holders.map((holder) => holderRow(lock, holder));

/** @param {Lock} lock @param {Holder} holder */
function holderRow(lock, holder) {
  const leftMs = Math.max(0, -msSince(holder.expires_at));
  const share = Math.min(1, leftMs / leaseMs(lock, holder)) || 0;
  const tone = share < LOW_SHARE && leftMs < LOW_MS ? "warning" : holder.mode === "shared" ? "shared" : "good";
  const about = facts(
    holder.members?.length ? holder.members.join(", ") : holder.slot !== null && `slot ${holder.slot}`,
    `held ${duration(msSince(holder.acquired_at))}`,
    holder.count > 1 && `entered ${holder.count} times`,
    `fence ${holder.fence}`,
  );
  return h(
    "li",
    { class: "holder", key: `${holder.fence}`, "data-tone": tone },
    h("div", { class: "who" }, owner(holder), about),
    h("div", { class: "bar" }, h("i", { style: { width: `${100 * share}%` } })),
    h("span", { class: "left" }, `${duration(leftMs)} left`),
    evictButton(lock, holder),
  );
}

/** @type {Map<string, {expiresAt: string, ms: number}>} */
const leases = new Map();
const MOST_LEASES = 10_000;

/**
 * A view does not say how long a lease is. It is taken to run from the grant, or from the latest renewal that was seen.
 * @param {Lock} lock @param {Holder} holder
 */
function leaseMs(lock, { fence, acquired_at, expires_at, ttl_ms }) {
  const key = `${fence} ${lock.name}`;
  const known = leases.get(key);
  if (known?.expiresAt === expires_at) return known.ms;
  const ms = known ? ttl_ms : Date.parse(expires_at) - Date.parse(acquired_at);
  if (leases.size >= MOST_LEASES) leases.clear();
  leases.set(key, { expiresAt: expires_at, ms });
  return ms;
}

/** What a waiter asks for, where that is not simply the lock. @param {Lock} lock @param {Waiter} waiter */
function wishOf(lock, { member, permits, mode }) {
  if (member || permits) return `for ${member ?? counted(permits ?? 1, "member")}`;
  return mode !== (lock.mode ?? "exclusive") && mode;
}

/** @param {Lock} lock @param {Waiter} waiter @param {number} index */
export function waiterCells(lock, waiter, index) {
  const about = facts(
    duration(msSince(waiter.since)),
    wishOf(lock, waiter),
    Boolean(waiter.priority) && `priority ${waiter.priority}`,
    typeof waiter.sequence === "number" && `sequence ${waiter.sequence}`,
  );
  return [
    h("span", { class: index ? "place" : "place first" }, number(index + 1)),
    h("div", { class: "who" }, owner(waiter), about),
    evictButton(lock, waiter),
  ];
}
