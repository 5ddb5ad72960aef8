// What happened lately: the timeline of holds, and the list of events.

import { now } from "./api.js";
import { counted, drawRows, duration, find, number, ownerOf, write } from "./view.js";

/** @import {Lock, LockEvent} from "./api.js" */
/** @typedef {{key: string, name: string, owner: string | null, from: number, to: number, state: string}} Hold */

const LANES = 10;
/** Holds of one lock that overlap are stacked, this high at most. */
const LEVELS = 4;
const LISTED_EVENTS = 10;

/** @param {Lock[]} locks @param {LockEvent[]} events Newest first. */
export function drawHistory(locks, events) {
  const spanMs = Number(/** @type {HTMLInputElement} */ (find("#span :checked")).value);
  const start = now() - spanMs;
  const holds = pairUp(locks, events).filter((hold) => hold.to >= start);
  drawTimeline(holds, spanMs);

  const [expired, evicted] = ["expired", "evicted"].map((state) => holds.filter((hold) => hold.state === state).length);
  write("#total-cut", number(expired + evicted));
  const causes = [expired && `${number(expired)} expired`, evicted && `${number(evicted)} evicted`].filter(Boolean);
  write("#note-cut", causes.join(", ") || `in the last ${duration(spanMs)}`);

  drawRows(find("#events"), "#event-row", events.slice(0, LISTED_EVENTS), (event) => event.id, drawEvent);
  find("#no-events").hidden = events.length > 0;
}

/**
 * Joins each end to its grant by name and fence, which no two holds share.
 * @param {Lock[]} locks @param {LockEvent[]} events @returns {Hold[]} By their start.
 */
function pairUp(locks, events) {
  /** @type {Map<string, Hold>} */
  const holds = new Map();
  for (const { name, holders } of locks) {
    for (const { fence, owner, acquired_at } of holders) {
      const key = `${fence} ${name}`;
      holds.set(key, { key, name, owner, from: Date.parse(acquired_at), to: Infinity, state: "held" });
    }
  }
  for (const { type, name, fence, owner, at } of events.filter((event) => event.fence)) {
    const key = `${fence} ${name}`;
    const time = Date.parse(at);
    const known = holds.get(key);
    // A hold whose grant has left the history is drawn as a mark at its end.
    if (type !== "granted") holds.set(key, { key, name, owner, from: known?.from ?? time, to: time, state: type });
    else if (known) known.from = time;
  }
  return [...holds.values()].sort((a, b) => a.from - b.from);
}

/** @param {Hold[]} holds @param {number} spanMs */
function drawTimeline(holds, spanMs) {
  const busiest = [...Map.groupBy(holds, (hold) => hold.name)].sort(([, a], [, b]) => b.length - a.length);
  const lanes = busiest.slice(0, LANES).sort(([a], [b]) => (a < b ? -1 : 1));
  const draw = (/** @type {HTMLElement} */ row, /** @type {[string, Hold[]]} */ lane) => drawLane(row, ...lane, spanMs);
  drawRows(find("#lanes"), "#lane-row", lanes, ([name]) => name, draw);

  [4, 3, 2, 1, 0].forEach((quarters, index) => {
    write(`#axis > :nth-child(${index + 1})`, quarters ? `−${duration((spanMs * quarters) / 4)}` : "now");
  });
  find("#timeline").hidden = lanes.length === 0;
  find("#no-holds").hidden = lanes.length > 0;
}

/** @param {HTMLElement} row @param {string} name @param {Hold[]} holds @param {number} spanMs */
function drawLane(row, name, holds, spanMs) {
  const end = now();
  const percentAgo = (/** @type {number} */ time) => Math.min(100, Math.max(0, (100 * (end - time)) / spanMs));
  /** @type {number[]} */
  const levelEnds = [];

  /** @param {HTMLElement} bar @param {Hold} hold */
  function drawBar(bar, hold) {
    const free = levelEnds.findIndex((levelEnd) => levelEnd <= hold.from);
    const level = free >= 0 ? free : Math.min(levelEnds.length, LEVELS - 1);
    levelEnds[level] = hold.to;
    const heldMs = Math.max(0, Math.min(hold.to, end) - hold.from);
    write(".owner", hold.owner ?? "", bar);
    bar.dataset.state = hold.state;
    bar.title = `${ownerOf(hold)}: ${hold.state}, ${heldMs < 1000 ? `${Math.round(heldMs)}ms` : duration(heldMs)}`;
    bar.style.right = `${percentAgo(hold.to)}%`;
    bar.style.width = `${percentAgo(hold.from) - percentAgo(hold.to)}%`;
    bar.style.setProperty("--level", `${level}`);
  }

  const track = find(".track", row);
  drawRows(track, "#hold-bar", holds, (hold) => hold.key, drawBar);
  track.style.setProperty("--levels", `${levelEnds.length}`);
  track.ariaLabel = `${counted(holds.length, "hold")} in ${duration(spanMs)}`;
  write(".name", name, row).title = name;
}

/** @param {HTMLElement} row @param {LockEvent} event */
function drawEvent(row, event) {
  write(".type", event.type, row).dataset.state = event.type === "granted" ? "held" : event.type;
  write(".name", event.name, row);
  const by = event.type === "evicted" && event.actor && `by ${event.actor}`;
  write(".owner", [event.owner, by].filter(Boolean).join(", "), row);
  write("time", `${duration(now() - Date.parse(event.at))} ago`, row);
  row.title = [event.name, event.owner, event.actor && `key ${event.actor}`, event.at].filter(Boolean).join("\n");
}
