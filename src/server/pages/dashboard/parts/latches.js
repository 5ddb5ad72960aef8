// Latches, and how far each has to go.

import { duration, number } from "../words.js";
import { badge, facts, name, table } from "./frame.js";

/** @import {Latch} from "../types.js" */

/** @param {Latch[]} latches */
export const latchTable = (latches) =>
  table("latches", latches, (latch) => latch.name, {
    Latch: (latch) => name(latch.name),
    State: (latch) => (latch.open ? badge("good", "open") : badge("warning", `${number(latch.remaining)} to go`)),
    Disappears: (latch) => facts(`in ${duration(latch.ttl_ms)}`),
  });
