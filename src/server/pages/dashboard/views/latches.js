// Every latch.

import { command, empty, heading, panel, quiet } from "../parts/frame.js";
import { latchTable } from "../parts/latches.js";
import { listOrFind, partialNote } from "../parts/matches.js";
import { pager, pastEnd } from "../parts/pages.js";

/** @import {Latch, Listing} from "../types.js" */
/** @import {View} from "./index.js" */

const ROWS = 100;

/** @type {View} */
export async function latchesView({ query: { search, after } }) {
  /** @type {Listing<Latch>} */
  const latches = await listOrFind("latches", ROWS, search, after);
  const none = () =>
    search
      ? quiet("No latch matches the search.")
      : empty(
          "There is no latch",
          "Make one that waits for eight jobs.",
          command("PUT", "latches", "shards", "-d count=8"),
        );
  return () => [
    heading("Latches", "A latch counts down, and opens at zero for everyone who waits on it."),
    panel(
      search ? "Latches that match" : "All latches",
      "By name",
      latchTable(latches.items) || pastEnd(after, latches) || none(),
      pager("after", latches),
    ),
    partialNote("latches", latches),
  ];
}
