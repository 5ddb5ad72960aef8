// Holds and waits, as bars over time.

import { now } from "../clock.js";
import { h } from "../dom.js";
import { clockTime, counted, lapse, ownerOf } from "../words.js";
import { legend, timeAxis, unknownPast } from "./axis.js";
import { footnote, panel, quiet } from "./frame.js";

/** @import {Content} from "../dom.js" */
/** @import {Axis} from "./axis.js" */
/** @import {Tone} from "./frame.js" */
/** @import {Listing, Lock, LockEvent} from "../types.js" */
/**
 * A hold or a wait. `to` is infinite while it lasts.
 * @typedef {{key: string, name: string, owner: string | null, from: number, to: number, state: string}} Bar
 */

const MOST_LANES = 10;
/** Bars of one lane that overlap are stacked, this high at most. */
const MOST_LEVELS = 4;
/** @type {Record<string, Tone>} */
const TONES = { held: "good", released: "plain", expired: "warning", evicted: "bad", waiting: "shared" };

/** The holds of these locks, and those that the events tell of. @param {Lock[]} locks @param {LockEvent[]} events */
export function holdsOf(locks, events) {
  /** By fence and name, which no two holds share. @type {Map<string, Bar>} */
  const holds = new Map();
  for (const { name, holders } of locks) {
    for (const { fence, owner, acquired_at } of holders) {
      const key = `${fence} ${name}`;
      holds.set(key, { key, name, owner, from: Date.parse(acquired_at), to: Infinity, state: "held" });
    }
  }
  // The newest event is first, so a hold's end comes before its grant. Without a grant, the end is drawn as a mark.
  for (const { type, name, fence, owner, at } of events.filter((event) => event.fence)) {
    const [key, time] = [`${fence} ${name}`, Date.parse(at)];
    const known = holds.get(key);
    if (type in TONES) holds.set(key, { key, name, owner, from: known?.from ?? time, to: time, state: type });
    else if (type === "granted")
      holds.set(key, { key, name, owner, to: Infinity, state: "held", ...known, from: time });
  }
  return [...holds.values()];
}

/** The waits that last, and those that an event has measured. @param {Lock} lock @param {LockEvent[]} events */
export function waitsOf({ name, waiters }, events) {
  const state = "waiting";
  /** @type {Bar[]} */
  const waits = waiters.map(({ id, owner, since }) => ({
    key: id,
    name,
    owner,
    from: Date.parse(since),
    to: Infinity,
    state,
  }));
  for (const { id, owner, at, waited_ms } of events) {
    if (waited_ms) waits.push({ key: id, name, owner, from: Date.parse(at) - waited_ms, to: Date.parse(at), state });
  }
  return waits;
}

/**
 * @param {Bar[]} bars
 * @param {Listing<LockEvent>} events What the bars were made from.
 * @param {{noun: string, keyOf: (bar: Bar) => string, label: (bar: Bar) => Content}} lane What makes a lane.
 */
export function timeline(bars, events, lane) {
  const axis = timeAxis(Math.min(now(), ...bars.map((bar) => bar.from)));
  const visible = bars.filter((bar) => bar.to >= axis.start).sort((a, b) => a.from - b.from);
  const lanes = [...Map.groupBy(visible, lane.keyOf)];
  if (!lanes.length) return panel("Timeline", axis.chooser, quiet("No hold in this time is on record."));

  // Holds come before waits, so that a long queue cannot push its holder out of the picture.
  const latestHold = (/** @type {Bar[]} */ all) =>
    Math.max(0, ...all.filter((bar) => bar.state !== "waiting").map((bar) => Math.min(bar.to, now())));
  const shown = new Set(lanes.toSorted(([, a], [, b]) => latestHold(b) - latestHold(a)).slice(0, MOST_LANES));
  const known = events.next ? Date.parse(events.items[events.items.length - 1].at) : -Infinity;
  const rows = lanes
    .filter((entry) => shown.has(entry))
    .map(([key, all]) => h("li", { key }, h("div", { class: "label" }, lane.label(all[0])), track(all, axis, known)));
  const states = Object.entries(TONES).filter(([state]) => visible.some((bar) => bar.state === state));
  const key = legend(
    Object.fromEntries(states),
    known > axis.start && `before the latest ${events.items.length} events`,
  );
  return panel(
    "Timeline",
    axis.chooser,
    h("div", { class: "chart timeline" }, h("ul", {}, rows), axis.ticks, key),
    lanes.length > MOST_LANES &&
      footnote(`Only the ${counted(MOST_LANES, lane.noun)} with the latest holds are drawn.`),
  );
}

/** @param {Bar[]} bars By their start. @param {Axis} axis @param {number} known */
function track(bars, axis, known) {
  /** @type {number[]} */
  const levelEnds = [];
  const drawn = bars.map((bar) => {
    const free = levelEnds.findIndex((end) => end <= bar.from);
    const level = free >= 0 ? free : Math.min(levelEnds.length, MOST_LEVELS - 1);
    levelEnds[level] = bar.to;
    const [left, right] = [axis.percent(bar.from), axis.percent(bar.to)];
    const style = { right: `${100 - right}%`, width: `${right - left}%`, "--level": level };
    const title = `${ownerOf(bar)}: ${bar.state}, ${lapse(Math.min(bar.to, now()) - bar.from)} from ${clockTime(bar.from)}`;
    const attributes = {
      class: "span",
      key: bar.key,
      style,
      title,
      "data-state": bar.state,
      "data-tone": TONES[bar.state],
    };
    return h("div", attributes, h("bdi", {}, bar.owner));
  });
  const label = counted(bars.filter((bar) => bar.state !== "waiting").length, "hold");
  const attributes = { class: "track", role: "img", "aria-label": label, style: { "--levels": levelEnds.length } };
  return h("div", attributes, unknownPast(axis, known), drawn);
}
