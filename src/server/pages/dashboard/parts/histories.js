// The locks that a search finds among the events. That is how it finds a free lock.

import { linkTo } from "../address.js";
import { h } from "../dom.js";
import { briefEvents, LOCK_EVENTS } from "./events.js";
import { link, panel } from "./frame.js";
import { findByName, partialNote } from "./matches.js";

/** @import {Listing, Lock, LockEvent} from "../types.js" */

const ROWS = 20;

/** The latest event of each lock whose name matches. @param {string} search @returns {Promise<Listing<LockEvent>>} */
export const readHistories = (search) => findByName("events", search, { type: LOCK_EVENTS });

/** @param {Listing<LockEvent>} histories @param {Lock[]} shown The locks that need no second row. @param {string} search */
export function historiesPanel(histories, shown, search) {
  const others = histories.items.filter((event) => !shown.some((lock) => lock.name === event.name));
  const all = link(linkTo("events", "", { prefix: search }), "Events of the locks whose names start like this");
  return [
    others.length > 0 &&
      panel(
        "Other locks with history",
        "Latest event",
        briefEvents(others.slice(0, ROWS)),
        others.length > ROWS && h("footer", {}, `More than ${ROWS} found`, all),
      ),
    partialNote("events", histories),
  ];
}
