// Every latch.

import { rowsOf } from "../address.js";
import { list } from "../api.js";
import { badge, command, empty, facts, heading, name, panel, showMore, table } from "../parts/frame.js";
import { duration, number } from "../words.js";

/** @import {Latch, Listing} from "../types.js" */
/** @import {View} from "./index.js" */

/** @type {View} */
export async function latchesView() {
  /** @type {Listing<Latch>} */
  const latches = await list("latches", rowsOf("rows", 50));
  return () => [
    heading("Latches", "A latch counts down, and opens at zero for everyone who waits on it."),
    panel(
      "All latches",
      "By name",
      table("latches", latches.items, (latch) => latch.name, {
        Latch: (latch) => name(latch.name),
        State: (latch) => (latch.open ? badge("good", "open") : badge("warning", `${number(latch.remaining)} to go`)),
        Disappears: (latch) => facts(`in ${duration(latch.ttl_ms)}`),
      }) ||
        empty(
          "There is no latch",
          "Make one that waits for eight jobs.",
          command("PUT", "latches", "shards", "-d count=8"),
        ),
      showMore("rows", latches),
    ),
  ];
}
