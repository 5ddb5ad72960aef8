// Every lock that is held or awaited.

import { heading, panel } from "../parts/frame.js";
import { historiesPanel, readHistories } from "../parts/histories.js";
import { readLocks } from "../parts/lock-search.js";
import { lockList } from "../parts/locks.js";
import { pager, pastEnd } from "../parts/pages.js";

/** @import {View} from "./index.js" */

const ROWS = 50;

/** @type {View} */
export async function locksView({ query: { search, after } }) {
  const [locks, histories] = await Promise.all([
    readLocks(ROWS, search, after),
    search && !after && readHistories(search),
  ]);
  return () => [
    heading("Locks", "A lock lets one job in at a time, or several readers. The others wait their turn."),
    panel(
      search ? "Locks that match" : "Held or awaited",
      after ? "By name" : "Longest queue first",
      pastEnd(after, locks) || lockList(locks.items, search),
      pager("after", locks),
    ),
    histories && historiesPanel(histories, locks.items, search),
  ];
}
