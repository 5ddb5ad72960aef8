// Every pool, with its members, its waiters and its freezes.

import { command, empty, heading, panel, quiet } from "../parts/frame.js";
import { partialNote } from "../parts/matches.js";
import { pager, pastEnd } from "../parts/pages.js";
import { poolList, readPools } from "../parts/pools.js";

/** @import {View} from "./index.js" */

const ROWS = 20;

/** @type {View} */
export async function poolsView({ query: { search, after } }) {
  const pools = await readPools(ROWS, search, after);
  const none = () =>
    search
      ? quiet("No pool matches the search.")
      : empty("There is no pool", "Make one with three members.", command("PUT", "pools", "staging", "-d size=3"));
  return () => [
    heading("Pools", "A pool is a lock with named members to hand out, such as staging servers or test devices."),
    panel(
      search ? "Pools that match" : "All pools",
      "By name",
      poolList(pools.items) || pastEnd(after, pools) || none(),
      pager("after", pools),
    ),
    partialNote("pools", pools),
  ];
}
