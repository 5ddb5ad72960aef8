// One lock: its holders, its whole queue, and its past.

import { linkTo } from "../address.js";
import { list, pathOf, read, unless } from "../api.js";
import { h } from "../dom.js";
import { eventTable, keptEventsNote } from "../parts/events.js";
import { columns, footnote, heading, link, name, owner, panel, quiet } from "../parts/frame.js";
import { covering, freezeBanner, freezeButton, readFreezes } from "../parts/freezes.js";
import { holderRows, lockBadges, waiterCells } from "../parts/locks.js";
import { historyPager, pageOf, pager, pastEnd, skipped } from "../parts/pages.js";
import { freeMembers, memberGrid, takenFirst } from "../parts/pools.js";
import { holdsOf, timeline, waitsOf } from "../parts/timeline.js";
import { number, zone } from "../words.js";

/** @import {Listing, Lock, LockEvent, Pool, Waiter} from "../types.js" */
/** @import {View} from "./index.js" */

const DRAWN_EVENTS = 300;
const EVENT_ROWS = 25;
const WAITER_ROWS = 100;
const MEMBER_ROWS = 100;
const DAMAGED = "Part of its record is missing, so its holders are unknown. An admin's evict with all=true clears it.";

/** @type {View} */
export async function lockView(address) {
  const { query } = address;
  /** @type {(count: number, cursor?: string) => Promise<Listing<LockEvent>>} */
  const readEvents = (count, cursor) => list("events", count, { name: address.name, cursor });
  const [lock, events, history, pool, freezes] = await Promise.all([
    /** @type {Promise<Lock>} */ (read(pathOf("locks", address.name))),
    readEvents(DRAWN_EVENTS),
    readEvents(EVENT_ROWS, query.events_after),
    readPool(address.name),
    readFreezes(),
  ]);
  const queue = await readQueue(lock, query.waiters_after);
  const bars = [...holdsOf([lock], events.items), ...waitsOf(lock, events.items)];
  const sequence = typeof lock.sequence === "number" && `Highest sequence granted: ${lock.sequence}`;
  return () => [
    heading(name(lock.name), [lockBadges(lock), sequence], freezeButton(lock.name)),
    freezeBanner(covering(freezes, lock.name)),
    columns(
      [holdersPanel(lock), pool && poolPanel(pool, query.members_after)],
      queuePanel(lock, queue, query.waiters_after),
    ),
    timeline(bars, events, { noun: "owner", keyOf: (bar) => bar.owner ?? "", label: owner }),
    panel(
      "History",
      [`Newest first, in ${zone}`, link(linkTo("events", "", { name: lock.name }), "Filter")],
      eventTable(history.items, { withNames: false }) ||
        pastEnd(query.events_after, history) ||
        quiet("No event of this lock is kept."),
      historyPager("events_after", history),
      !history.next && keptEventsNote(),
    ),
  ];
}

/** The pool of this name, if there is one. A list finds it without a 404 for every other lock. @param {string} name */
async function readPool(name) {
  /** @type {Listing<Pool> | null} */
  const pools = await unless(501, null, list("pools", 1, { prefix: name }));
  return pools?.items.find((pool) => pool.name === name);
}

/**
 * A page of the queue. It is read from the front, since nothing else tells a waiter's place.
 * @param {Lock} lock @param {string | undefined} after @returns {Promise<Listing<Waiter>>}
 */
async function readQueue({ name, waiters, waiter_count }, after) {
  const end = skipped(after) + WAITER_ROWS;
  const isAtHand = Math.min(end, waiter_count) <= waiters.length;
  /** @type {Waiter[]} */
  const front = isAtHand ? waiters : (await list(`${pathOf("locks", name)}/waiters`, end)).items;
  return { items: front.slice(skipped(after), end), next: waiter_count > end ? `${end}` : undefined };
}

/** @param {Pool} pool @param {string | undefined} after */
function poolPanel(pool, after) {
  const members = pageOf(takenFirst(pool), MEMBER_ROWS, after);
  return panel("Pool", freeMembers(pool), memberGrid(members.items), pager("members_after", members));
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

/** @param {Lock} lock @param {Listing<Waiter>} queue @param {string | undefined} after */
function queuePanel(lock, queue, after) {
  const rows = queue.items.map((waiter, index) =>
    h("li", { class: "waiter", key: waiter.id }, waiterCells(lock, waiter, skipped(after) + index)),
  );
  return panel(
    "Queue",
    number(lock.waiter_count),
    rows.length
      ? h("ol", { class: "rows queue", tabindex: 0 }, rows)
      : pastEnd(after, queue) || quiet("Nobody is waiting."),
    pager("waiters_after", queue),
  );
}
