// Every freeze.

import { list } from "../api.js";
import { empty, heading, panel } from "../parts/frame.js";
import { freezeButton, freezeList } from "../parts/freezes.js";
import { pager, pastEnd } from "../parts/pages.js";
import { prefixes } from "../session.js";

/** @import {Freeze, Listing} from "../types.js" */
/** @import {View} from "./index.js" */

const ROWS = 100;

/** @type {View} */
export async function freezesView({ query: { after } }) {
  /** @type {Listing<Freeze>} */
  const freezes = await list("freezes", ROWS, { cursor: after });
  return () => [
    heading(
      "Freezes",
      "While a freeze lasts, no lock whose name starts with its prefix gets a new holder.",
      freezeButton(prefixes()[0] ?? ""),
    ),
    panel(
      "In force or planned",
      "By prefix",
      freezes.items.length
        ? freezeList(freezes.items)
        : pastEnd(after, freezes) ||
            empty("Nothing is frozen", "An admin can stop deploys during an incident or a holiday."),
      pager("after", freezes),
    ),
  ];
}
