// What happened to locks.

import { h } from "../dom.js";
import { lapse } from "../words.js";
import { facts, footnote, marked, name, nameLink, owner, table, time } from "./frame.js";

/** @import {Tone} from "./frame.js" */
/** @import {LockEvent} from "../types.js" */

/** @type {Record<string, Tone>} */
const TONES = { granted: "good", queued: "shared", expired: "warning", evicted: "bad", frozen: "bad", halted: "bad" };

/** The types of event that are about a hold or a waiter. */
export const LOCK_EVENTS = ["granted", "released", "expired", "evicted", "queued", "left"];
/** The filter for the holds that their holders did not end. */
export const CUT_SHORT = "expired,evicted";

/** @param {string} type */
export const toneOf = (type) => TONES[type] ?? "plain";

/** The service does not say whether events were dropped, so every list of them says that some may be. */
export const keptEventsNote = () =>
  footnote(
    "Older events may be gone: busy locks push out those of other names, unless a name is acquired with ",
    h("code", {}, "history"),
    ". Freezes, evictions, overrides and halts are kept for 400 days.",
  );

/** @param {LockEvent} event */
const details = (event) =>
  facts(
    event.type === "left" ? event.reason?.replaceAll("_", " ") : event.reason,
    event.starts_at && event.expires_at && [time(event.starts_at), " to ", time(event.expires_at)],
    event.waited_ms ? `waited ${lapse(event.waited_ms)}` : "",
    event.override_freeze && `overrode a freeze${event.freeze ? `: ${event.freeze}` : ""}`,
    event.members?.join(", "),
    Boolean(event.priority) && `priority ${event.priority}`,
    typeof event.sequence === "number" && `sequence ${event.sequence}`,
    event.actor && `by ${event.actor}`,
    event.subject && `as ${event.subject}`,
    event.note && `“${event.note}”`,
    event.fence ? `fence ${event.fence}` : "",
  );

/** The name of a freeze's event is a prefix, and a halt's has none. @param {LockEvent} event */
function subject(event) {
  if (["frozen", "lifted"].includes(event.type)) return name(event.name);
  return event.name && nameLink("locks", event.name);
}

/** @param {LockEvent} event */
const typeOf = ({ type }) => marked(toneOf(type), type.replace("_", " "));

/** Only a hold or a waiter has an owner. @param {LockEvent} event */
const ownerIfAny = (event) => event.mode && owner(event);

/** @param {LockEvent[]} events @param {{withNames: boolean}} settings */
export const eventTable = (events, { withNames }) =>
  table("events", events, (event) => event.id, {
    Time: (event) => time(event.at),
    Event: (event) => typeOf(event),
    ...(withNames && { Lock: subject }),
    Owner: ownerIfAny,
    Details: details,
  });

/** For a narrow panel. @param {LockEvent[]} events */
export function briefEvents(events) {
  const rows = events.map((event) =>
    h("li", { key: event.id }, typeOf(event), h("span", {}, subject(event), " ", facts(event.owner)), time(event.at)),
  );
  return h("ol", { class: "brief-events" }, rows);
}
