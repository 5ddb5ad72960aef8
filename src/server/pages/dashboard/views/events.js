// What happened to all locks.

import { list } from "../api.js";
import { CUT_SHORT, eventTable, keptEventsNote, LOCK_EVENTS } from "../parts/events.js";
import { fieldsOf, filterForm, orRefusal, TIME_FILTERS, typeFilter } from "../parts/filters.js";
import { heading, panel, quiet } from "../parts/frame.js";
import { historyPager, pastEnd } from "../parts/pages.js";
import { zone } from "../words.js";

/** @import {Listing, LockEvent} from "../types.js" */
/** @import {View} from "./index.js" */

const ROWS = 100;
const TYPES = [
  ...LOCK_EVENTS,
  "frozen",
  "lifted",
  "sequence_forgotten",
  "pool_set",
  "pool_deleted",
  "halted",
  "resumed",
];
const FILTERS = [
  typeFilter(TYPES, [
    [CUT_SHORT, "expired or evicted"],
    ["frozen,lifted", "frozen or lifted"],
  ]),
  { name: "name", label: "Lock", hint: "Its whole name" },
  { name: "prefix", label: "Prefix", hint: "Or how names start" },
  { name: "actor", label: "Actor", hint: "An API key's name" },
  ...TIME_FILTERS,
];

/** @type {View} */
export async function eventsView({ query }) {
  /** @type {Listing<LockEvent>} */
  const events = await orRefusal(list("events", ROWS, { ...fieldsOf(FILTERS, query), cursor: query.after }));
  return () => [
    heading("Events", `What happened to locks. Times are from the store's clock, in ${zone}.`),
    panel(
      "Newest first",
      null,
      filterForm(FILTERS, events, "after"),
      !events.refusal &&
        (eventTable(events.items, { withNames: true }) ||
          pastEnd(query.after, events) ||
          quiet("No such event is kept.")),
      historyPager("after", events),
      !events.next && keptEventsNote(),
    ),
  ];
}
