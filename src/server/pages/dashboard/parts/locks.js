// Who holds a lock, and who waits for it.

import { linkTo } from "../address.js";
import { msSince, now } from "../clock.js";
import { h } from "../dom.js";
import { counted, duration, number } from "../words.js";
import { evictButton } from "./evict.js";
import { badge, command, empty, facts, link, nameLink, owner, quiet } from "./frame.js";
import { contains, exactFirst } from "./matches.js";

/** @import {FoundLock} from "./lock-search.js" */
/** @import {Bar} from "./timeline.js" */
/** @import {Holder, Lock, Waiter} from "../types.js" */

/** A list shows this many of a lock's holders, and of its waiters. */
const BRIEF_ROWS = 3;
/** A lease is shown as about to end once it has less than this share left, and less than this time. */
const LOW_SHARE = 0.2;
const LOW_MS = 10_000;

/** @param {FoundLock[]} locks @param {string | undefined} search */
export function lockList(locks, search) {
  if (locks.length) {
    const rows = locks.map((lock) => lockRow(lock, search));
    return h("ul", { class: "rows" }, rows);
  }
  if (search) return quiet("No lock in use matches the search, and no owner.");
  const example = command("POST", "locks", "deploy", "-d ttl=1m -d owner=me");
  return empty("No lock is held", "Take one from a terminal, and watch its lease run down here.", example);
}

/**
 * Those whom a search found are not hidden behind the others.
 * @template {{owner: string | null}} T @param {T[]} all @param {string} search
 */
function brief(all, search) {
  const found = search ? all.filter((it) => contains(it.owner, search)) : [];
  return (found.length ? exactFirst(found, search, (it) => it.owner) : all).slice(0, BRIEF_ROWS);
}

/** @param {Lock} lock @param {number} count @param {string} noun */
const more = (lock, count, noun) =>
  count > 0 && h("li", { class: "more" }, link(linkTo("locks", lock.name), counted(count, `more ${noun}`)));

/** @param {FoundLock} lock @param {string} [search] */
function lockRow(lock, search = "") {
  const all = [...lock.holders, ...(lock.unlisted ?? [])];
  const holders = brief(all, search).map((it) => ("fence" in it ? holderRow(lock, it) : unlistedRow(it)));
  const isHidden = lock.unlisted && ![...all, ...lock.waiters].some((it) => contains(it.owner, search));
  return h(
    "li",
    { class: "lock", key: lock.name },
    h("div", { class: "title" }, h("h3", {}, nameLink("locks", lock.name)), lockBadges(lock)),
    isHidden && facts(`The match is a holder past the first ${lock.holders.length}, which the service does not list.`),
    h("ul", {}, holders, more(lock, lock.holder_count - holders.length, "holder")),
    waiterChips(lock, search),
  );
}

/** A holder that is known only from its grant, which gives neither its lease nor an id to evict. @param {Bar} hold */
const unlistedRow = (hold) =>
  h(
    "li",
    { class: "holder", key: hold.key },
    h("div", { class: "who" }, owner(hold), facts(`held ${duration(now() - hold.from)}`)),
  );

/** @param {Lock} lock @param {string} [search] */
export function waiterChips(lock, search = "") {
  const chips = brief(lock.waiters, search).map((waiter) =>
    h("li", { class: "waiter chip", key: waiter.id }, waiterCells(lock, waiter, lock.waiters.indexOf(waiter))),
  );
  const others = more(lock, lock.waiter_count - chips.length, "waiter");
  return chips.length > 0 && h("ol", { class: "chips", "aria-label": "Waiters" }, chips, others);
}

/** @param {Lock} lock */
export const waitingBadge = (lock) => lock.waiter_count > 0 && badge("warning", `${number(lock.waiter_count)} waiting`);

/** @param {Lock} lock */
export function lockBadges(lock) {
  const isPool = lock.holders.some((holder) => holder.members?.length);
  const mode = lock.slots ? `${number(lock.holder_count)} of ${counted(lock.slots, "slot")}` : lock.mode;
  return [
    lock.holder_count > 0 && badge(lock.mode === "shared" ? "shared" : "good", isPool ? "pool" : (mode ?? "")),
    lock.damaged && badge("bad", "damaged"),
    !lock.damaged && !lock.holder_count && badge("plain", lock.locked ? "kept for a waiter" : "no holder"),
    waitingBadge(lock),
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
