// A pool's members, and who has each.

import { h } from "../dom.js";
import { number } from "../words.js";
import { badge, name, owner } from "./frame.js";

/** @import {Content} from "../dom.js" */
/** @import {Pool} from "../types.js" */

/** @param {Pool} pool */
export function freeMembers({ members }) {
  const free = members.filter((member) => !member.held).length;
  return badge(free ? "good" : "warning", `${number(free)} of ${number(members.length)} free`);
}

/** @param {Pool["members"]} members @param {Content} [more] */
export function memberGrid(members, more) {
  const cells = members.map((member) =>
    h(
      "li",
      { key: member.name, "data-tone": member.held ? "shared" : "plain" },
      name(member.name),
      h("span", { class: "facts" }, member.held ? owner(member) : "free"),
    ),
  );
  return h("ul", { class: "members" }, cells, more);
}
