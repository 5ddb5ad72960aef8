// What happened to all locks.

import { rowsOf } from "../address.js";
import { list } from "../api.js";
import { eventTable, keptEventsNote } from "../parts/events.js";
import { heading, panel, quiet, segments, showMore } from "../parts/frame.js";
import { zone } from "../words.js";

/** @import {Listing, LockEvent} from "../types.js" */
/** @import {View} from "./index.js" */

/** The types of event that each choice shows. */
const CHOICES = new Map([
  ["all", []],
  ["granted", ["granted"]],
  ["cut short", ["expired", "evicted"]],
  ["freezes", ["frozen", "lifted"]],
]);

/** @type {View} */
export async function eventsView({ query }) {
  const chosen = CHOICES.has(query.show) ? query.show : "all";
  /** @type {Listing<LockEvent>} */
  const events = await list("events", rowsOf("rows", 50), { type: CHOICES.get(chosen) });
  return () => [
    heading("Events", `What happened to locks. Times are from the store's clock, in ${zone}.`),
    panel(
      "Newest first",
      segments("show", [...CHOICES.keys()], chosen),
      eventTable(events.items, { withNames: true }) || quiet("No such event is kept."),
      showMore("rows", events) || keptEventsNote(),
    ),
  ];
}
