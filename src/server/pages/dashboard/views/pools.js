// Every pool, with its members.

import { linkTo, rowsOf } from "../address.js";
import { list } from "../api.js";
import { h } from "../dom.js";
import { command, empty, heading, link, nameLink, panel, showMore } from "../parts/frame.js";
import { freeMembers, memberGrid } from "../parts/pools.js";
import { counted } from "../words.js";

/** @import {Listing, Pool} from "../types.js" */
/** @import {View} from "./index.js" */

const BRIEF_MEMBERS = 11;

/** @type {View} */
export async function poolsView() {
  /** @type {Listing<Pool>} */
  const pools = await list("pools", rowsOf("rows", 25));
  return () => [
    heading("Pools", "A pool is a lock with named members to hand out, such as staging servers or test devices."),
    panel(
      "All pools",
      "By name",
      pools.items.length
        ? h("ul", { class: "rows" }, pools.items.map(poolRow))
        : empty("There is no pool", "Make one with three members.", command("PUT", "pools", "staging", "-d size=3")),
      showMore("rows", pools),
    ),
  ];
}

/** @param {Pool} pool */
function poolRow(pool) {
  const hidden = pool.members.length - BRIEF_MEMBERS;
  const more =
    hidden > 0 && h("li", { class: "more" }, link(linkTo("locks", pool.name), counted(hidden, "more member")));
  return h(
    "li",
    { class: "pool", key: pool.name },
    h("div", { class: "title" }, h("h3", {}, nameLink("locks", pool.name)), freeMembers(pool)),
    memberGrid(pool.members.slice(0, BRIEF_MEMBERS), more),
  );
}
