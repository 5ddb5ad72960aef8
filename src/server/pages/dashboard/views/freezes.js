// Every freeze.

import { rowsOf } from "../address.js";
import { list } from "../api.js";
import { empty, heading, panel, showMore } from "../parts/frame.js";
import { freezeButton, freezeList } from "../parts/freezes.js";
import { prefixes } from "../session.js";

/** @import {Freeze, Listing} from "../types.js" */
/** @import {View} from "./index.js" */

/** @type {View} */
export async function freezesView() {
  /** @type {Listing<Freeze>} */
  const freezes = await list("freezes", rowsOf("rows", 50));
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
        : empty("Nothing is frozen", "An admin can stop deploys during an incident or a holiday."),
      showMore("rows", freezes),
    ),
  ];
}
