// A SKU's level over time, as steps from one movement to the next.

import { h } from "../dom.js";
import { compact, number } from "../words.js";
import { legend, timeAxis, unknownPast } from "./axis.js";
import { panel, quiet } from "./frame.js";

/** @import {Movement} from "../types.js" */

/** The least of 2, 4, 6, 8, 10, 20, 40… that is not below `value`. Its half is a round number too. @param {number} value */
function roundUp(value) {
  const step = 2 * 10 ** Math.max(0, Math.ceil(Math.log10(value)) - 1);
  return Math.max(1, Math.ceil(value / step)) * step;
}

/** @param {Movement[]} movements Newest first. */
export function levelChart(movements) {
  if (!movements.length) return panel("Level", null, quiet("The level is drawn from movements, and none is kept."));
  const all = movements.toReversed().map((movement) => ({ ...movement, time: Date.parse(movement.at) }));
  const axis = timeAxis(all[0].time);
  // The last movement before the left edge gives the level there.
  const steps = all.filter((_, index) => (all[index + 1]?.time ?? Infinity) > axis.start);
  const top = roundUp(Math.max(...steps.map((step) => step.quantity)));

  /** @param {"good" | "warning"} tone @param {(step: Movement) => number} units */
  function area(tone, units) {
    const edge = steps.map((step) => `H${axis.percent(step.time)}V${100 - (100 * units(step)) / top}`).join("");
    return h("path", { "data-tone": tone, d: `M${axis.percent(steps[0].time)},100${edge}H100V100` });
  }
  const label = `The quantity went from ${number(steps[0].quantity)} to ${number(movements[0].quantity)}`;
  const plot = h(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    area("warning", (step) => step.quantity),
    area("good", (step) => Math.max(0, step.quantity - step.reserved)),
  );
  const scale = [top, top / 2, 0].map((units) => h("span", {}, compact(units)));
  return panel(
    "Level",
    axis.chooser,
    h(
      "div",
      { class: "chart level" },
      h("div", { class: "scale", "aria-hidden": true }, scale),
      h("div", { class: "plot" }, unknownPast(axis, all[0].time), plot),
      axis.ticks,
      legend({ available: "good", reserved: "warning" }, all[0].time > axis.start && "before these movements"),
    ),
  );
}
