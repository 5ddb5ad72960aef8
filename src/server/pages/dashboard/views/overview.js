// The front page: the totals, and the start of each list.

import { linkTo } from "../address.js";
import { list, scan } from "../api.js";
import { h } from "../dom.js";
import { briefEvents, CUT_SHORT } from "../parts/events.js";
import { columns, figures, footer, footnote, link, nameLink, panel, quiet } from "../parts/frame.js";
import { freezeBanner, readFreezes } from "../parts/freezes.js";
import { readLocks } from "../parts/lock-search.js";
import { lockList } from "../parts/locks.js";
import { stockList } from "../parts/stock.js";
import { holdsOf, timeline } from "../parts/timeline.js";
import { prefixes } from "../session.js";
import { counted, duration, number } from "../words.js";
import { found } from "./found.js";

/** @import {Listing, LockEvent, LockTotals, Stock, StockTotals} from "../types.js" */
/** @import {Drawing, View} from "./index.js" */

const BRIEF_ROWS = 5;
const LISTED_EVENTS = 8;
const DRAWN_EVENTS = 300;
const MOST_FREEZES = 3;
/** Totals that are older than this say so. */
const FRESH_MS = 5000;

/** @type {View} */
export const overview = ({ query }) => (query.search ? found(query.search) : everything());

/** @returns {Promise<Drawing>} */
async function everything() {
  const [lockTotals, stockTotals, locks, stock, events, freezes] = await Promise.all([
    /** @type {Promise<LockTotals>} */ (scan("lock-totals")),
    /** @type {Promise<StockTotals>} */ (scan("stock-totals")),
    readLocks(BRIEF_ROWS, undefined),
    /** @type {Promise<Listing<Stock>>} */ (list("stock", BRIEF_ROWS)),
    /** @type {Promise<Listing<LockEvent>>} */ (list("events", DRAWN_EVENTS)),
    readFreezes(),
  ]);
  const shown = locks.items.slice(0, BRIEF_ROWS);
  const holds = holdsOf(shown, events.items);
  const latest = events.items.slice(0, LISTED_EVENTS);
  const ageMs = Math.max(lockTotals.age_ms, stockTotals.age_ms);
  return () => [
    h("h1", { class: "unseen" }, "Overview"),
    totals(lockTotals, stockTotals),
    ageMs > FRESH_MS && footnote(`The store is large, and was counted ${duration(ageMs)} ago`),
    prefixes().length > 0 && footnote(`This key sees only the names that start with ${prefixes().join(" or ")}`),
    freezeBanner(freezes.slice(0, MOST_FREEZES)),
    freezes.length > MOST_FREEZES && footnote(link(linkTo("freezes"), `All ${number(freezes.length)} freezes`)),
    columns(
      [
        panel(
          "Locks",
          "Longest queue first",
          lockList(shown, undefined),
          footer(linkTo("locks"), locks.next && "All locks"),
        ),
        timeline(holds, events, {
          noun: "lock",
          keyOf: (bar) => bar.name,
          label: (bar) => nameLink("locks", bar.name),
        }),
      ],
      [
        panel(
          "Stock",
          "Available of all",
          stockList(stock.items, undefined),
          footer(linkTo("stock"), stock.next && "All SKUs"),
        ),
        panel(
          "Events",
          link(linkTo("events", "", { type: CUT_SHORT }), "Holds cut short"),
          latest.length ? briefEvents(latest) : quiet("Grants, releases, expiries and evictions appear here."),
          footer(linkTo("events"), events.items.length > LISTED_EVENTS && "All events"),
        ),
      ],
    ),
  ];
}

/** @param {LockTotals} locks @param {StockTotals} stock */
function totals(locks, stock) {
  const holders = `by ${counted(locks.holders, "holder")}, longest ${duration(locks.oldest_hold_ms)}`;
  const queues = `for ${counted(locks.awaited, "lock")}, longest ${duration(locks.oldest_wait_ms)}`;
  return figures([
    { label: "Locks held", value: number(locks.held), note: locks.holders ? holders : "", href: linkTo("locks") },
    { label: "Waiting", value: number(locks.waiters), note: locks.waiters ? queues : "no queue" },
    {
      label: "SKUs",
      value: number(stock.skus),
      note: stock.skus ? `${number(stock.with_reserved_units)} with reserved units` : "",
      href: linkTo("stock"),
    },
    {
      label: "Sold out",
      value: number(stock.sold_out),
      note: stock.sold_out ? "with no unit available" : "",
      href: linkTo("stock", "", { show: "sold out" }),
    },
  ]);
}
