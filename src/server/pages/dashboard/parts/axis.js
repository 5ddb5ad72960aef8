// The stretch of time that a chart shows, which always ends now.

import { here } from "../address.js";
import { now } from "../clock.js";
import { h } from "../dom.js";
import { day, minute, second } from "../words.js";
import { marked, segments } from "./frame.js";

/** @import {Tone} from "./frame.js" */

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const SPANS = [
  { label: "1m", ms: MINUTE, tick: second },
  { label: "15m", ms: 15 * MINUTE, tick: second },
  { label: "1h", ms: 60 * MINUTE, tick: minute },
  { label: "1d", ms: DAY, tick: minute },
  { label: "30d", ms: 30 * DAY, tick: day },
];

/** @typedef {ReturnType<typeof timeAxis>} Axis */

/** The span that the address names, or else the shortest that reaches back to `earliest`. @param {number} earliest */
export function timeAxis(earliest) {
  const end = now();
  const named = SPANS.find(({ label }) => label === here().query.span);
  const span = named ?? SPANS.find(({ ms }) => end - ms <= earliest) ?? SPANS[SPANS.length - 1];
  const start = end - span.ms;
  const ticks = [0, 1, 2, 3].map((quarter) => h("span", {}, span.tick(start + (quarter * span.ms) / 4)));
  const labels = SPANS.map(({ label }) => label);
  return {
    start,
    /** From 0 at the left edge to 100 at the right. @param {number} time */
    percent: (time) => Math.min(100, Math.max(0, (100 * (time - start)) / span.ms)),
    ticks: h("div", { class: "ticks", "aria-hidden": true }, ticks, h("span", {}, "now")),
    chooser: segments("span", labels, span.label),
  };
}

/** Shades the time before `known`, of which the chart knows nothing. @param {Axis} axis @param {number} known */
export const unknownPast = (axis, known) =>
  known > axis.start && h("div", { class: "unknown", style: { width: `${axis.percent(known)}%` } });

/** @param {Record<string, Tone>} tones By label. @param {string | false} unknown The label of the shaded time, if any. */
export const legend = (tones, unknown) =>
  h(
    "div",
    { class: "legend" },
    Object.entries(tones).map(([label, tone]) => marked(tone, label)),
    unknown && h("span", { class: "marked shaded" }, unknown),
  );
