// Every lock that is held or awaited.

import { rowsOf } from "../address.js";
import { heading, panel, showMore } from "../parts/frame.js";
import { lockList, readLocks } from "../parts/locks.js";

/** @import {View} from "./index.js" */

/** @type {View} */
export async function locksView({ query: { search } }) {
  const locks = await readLocks(rowsOf("rows", 50), search);
  return () => [
    heading("Locks", "A lock lets one job in at a time, or several readers. The others wait their turn."),
    panel(
      search ? "Locks that match" : "Held or awaited",
      "Longest queue first",
      lockList(locks.items, search),
      showMore("rows", locks),
    ),
  ];
}
