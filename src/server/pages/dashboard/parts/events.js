// What happened to locks.

import { h } from "../dom.js";
import { lapse } from "../words.js";
import { facts, footnote, marked, nameLink, owner, table, time } from "./frame.js";

/** @import {Tone} from "./frame.js" */
/** @import {LockEvent} from "../types.js" */

/** @type {Record<string, Tone>} */
const TONES = { granted: "good", queued: "shared", expired: "warning", evicted: "bad" };

/** @param {string} type */
export const toneOf = (type) => TONES[type] ?? "plain";

/** The service does not say whether events were dropped, so every list of them says that some may be. */
export const keptEventsNote = () =>
  footnote(
    "Older events may be gone: busy locks push out those of other names, unless a name is acquired with ",
    h("code", {}, "history"),
    ".",
  );

/** @param {LockEvent} event */
const details = (event) =>
  facts(
    event.reason?.replaceAll("_", " "),
    event.waited_ms ? `waited ${lapse(event.waited_ms)}` : "",
    event.override_freeze && "overrode a freeze",
    event.members?.join(", "),
    Boolean(event.priority) && `priority ${event.priority}`,
    typeof event.sequence === "number" && `sequence ${event.sequence}`,
    event.actor && `by ${event.actor}`,
    event.fence ? `fence ${event.fence}` : "",
  );

/** @param {LockEvent[]} events @param {{withNames: boolean}} settings */
export const eventTable = (events, { withNames }) =>
  table("events", events, (event) => event.id, {
    Time: (event) => time(event.at),
    Event: (event) => marked(toneOf(event.type), event.type),
    ...(withNames && { Lock: (/** @type {LockEvent} */ event) => nameLink("locks", event.name) }),
    Owner: owner,
    Details: details,
  });

/** For a narrow panel. @param {LockEvent[]} events */
export function briefEvents(events) {
  const rows = events.map((event) =>
    h(
      "li",
      { key: event.id },
      marked(toneOf(event.type), event.type),
      h("span", {}, nameLink("locks", event.name), " ", facts(event.owner)),
      time(event.at),
    ),
  );
  return h("ol", { class: "brief-events" }, rows);
}
