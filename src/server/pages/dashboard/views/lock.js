// One lock: its holders, its whole queue, and its past.

import { rowsOf } from "../address.js";
import { list, pathOf, read, unless } from "../api.js";
import { h } from "../dom.js";
import { eventTable, keptEventsNote } from "../parts/events.js";
import { columns, footnote, heading, name, owner, panel, quiet, showMore } from "../parts/frame.js";
import { freezeBanner, freezeButton } from "../parts/freezes.js";
import { holderRows, lockBadges, waiterCells } from "../parts/locks.js";
import { freeMembers, memberGrid } from "../parts/pools.js";
import { holdsOf, timeline, waitsOf } from "../parts/timeline.js";
import { number, zone } from "../words.js";

/** @import {Listing, Lock, LockEvent, Pool, Waiter} from "../types.js" */
/** @import {View} from "./index.js" */

const DRAWN_EVENTS = 300;
const DAMAGED = "Part of its record is missing, so its holders are unknown. An admin's evict with all=true clears it.";

/** @type {View} */
export async function lockView(address) {
  const eventRows = rowsOf("events", 25);
  const [lock, events, pool] = await Promise.all([
    /** @type {Promise<Lock>} */ (read(pathOf("locks", address.name))),
    /** @type {Promise<Listing<LockEvent>>} */ (
      list("events", Math.max(eventRows, DRAWN_EVENTS), { name: address.name })
    ),
    readPool(address.name),
  ]);
  const queue = await readQueue(lock, rowsOf("waiters", 25));
  const bars = [...holdsOf([lock], events.items), ...waitsOf(lock, events.items)];
  const history = {
    items: events.items.slice(0, eventRows),
    hasMore: events.hasMore || events.items.length > eventRows,
  };
  const sequence = typeof lock.sequence === "number" && `Highest sequence granted: ${lock.sequence}`;
  return () => [
    heading(name(lock.name), [lockBadges(lock), sequence], freezeButton(lock.name)),
    freezeBanner(lock.freeze ? [lock.freeze] : []),
    columns(
      [holdersPanel(lock), pool && panel("Pool", freeMembers(pool), memberGrid(pool.members))],
      queuePanel(lock, queue),
    ),
    timeline(bars, events, { noun: "owner", keyOf: (bar) => bar.owner ?? "", label: owner }),
    panel(
      "History",
      `Newest first, in ${zone}`,
      eventTable(history.items, { withNames: false }) || quiet("No event of this lock is kept."),
      history.hasMore ? showMore("events", history) : keptEventsNote(),
    ),
  ];
}

/** The pool of this name, if there is one. A list finds it without a 404 for every other lock. @param {string} name */
async function readPool(name) {
  /** @type {Listing<Pool> | null} */
  const pools = await unless(501, null, list("pools", 1, { prefix: name }));
  return pools?.items.find((pool) => pool.name === name);
}

/** @param {Lock} lock @param {number} count @returns {Promise<Listing<Waiter>>} */
async function readQueue({ name, waiters, waiter_count }, count) {
  if (Math.min(count, waiter_count) > waiters.length) return list(`${pathOf("locks", name)}/waiters`, count);
  return { items: waiters.slice(0, count), hasMore: waiter_count > count };
}

/** @param {Lock} lock */
const holdersPanel = (lock) =>
  panel(
    "Holders",
    number(lock.holder_count),
    lock.holders.length
      ? h("ul", { class: "rows" }, holderRows(lock, lock.holders))
      : quiet(lock.damaged ? DAMAGED : "Nobody holds this lock."),
    lock.holder_count > lock.holders.length && footnote(`These are the oldest ${lock.holders.length}.`),
  );

/** @param {Lock} lock @param {Listing<Waiter>} queue */
function queuePanel(lock, queue) {
  const rows = queue.items.map((waiter, index) =>
    h("li", { class: "waiter", key: waiter.id }, waiterCells(lock, waiter, index)),
  );
  return panel(
    "Queue",
    number(lock.waiter_count),
    rows.length ? h("ol", { class: "rows queue", tabindex: 0 }, rows) : quiet("Nobody is waiting."),
    showMore("waiters", queue),
  );
}
