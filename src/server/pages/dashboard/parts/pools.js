// Pools: their members, who has each, and who waits for one.

import { linkTo } from "../address.js";
import { pathOf, read } from "../api.js";
import { h } from "../dom.js";
import { counted, number } from "../words.js";
import { badge, link, name, nameLink, owner } from "./frame.js";
import { covering, freezeList, readFreezes } from "./freezes.js";
import { waiterChips, waitingBadge } from "./locks.js";
import { listOrFind } from "./matches.js";

/** @import {Content} from "../dom.js" */
/** @import {Freeze, Listing, Lock, Pool} from "../types.js" */
/** @typedef {Pool & {lock: Lock, freezes: Freeze[]}} PoolInUse */

/** A list shows this many of a pool's members, and of its freezes. */
const BRIEF_MEMBERS = 11;
const BRIEF_FREEZES = 3;

/**
 * A page of pools, each with its freezes and with its lock, which has the queue.
 * @param {number} count @param {string | undefined} search @param {string} [after] @returns {Promise<Listing<PoolInUse>>}
 */
export async function readPools(count, search, after) {
  /** @type {Listing<Pool>} */
  const pools = await listOrFind("pools", count, search, after);
  const freezes = pools.items.length ? await readFreezes() : [];
  const items = pools.items.map(async (pool) => ({
    ...pool,
    lock: /** @type {Lock} */ (await read(pathOf("locks", pool.name))),
    freezes: covering(freezes, pool.name),
  }));
  return { ...pools, items: await Promise.all(items) };
}

/** @param {PoolInUse[]} pools */
export const poolList = (pools) => pools.length > 0 && h("ul", { class: "rows" }, pools.map(poolRow));

/** @param {PoolInUse} pool */
function poolRow(pool) {
  const { lock, freezes } = pool;
  const more = (/** @type {number} */ count, /** @type {string} */ noun) =>
    count > 0 && link(linkTo("locks", pool.name), counted(count, `more ${noun}`));
  const moreMembers = more(pool.members.length - BRIEF_MEMBERS, "member");
  return h(
    "li",
    { class: "pool", key: pool.name },
    h("div", { class: "title" }, h("h3", {}, nameLink("locks", pool.name)), freeMembers(pool), waitingBadge(lock)),
    freezes.length > 0 && freezeList(freezes.slice(0, BRIEF_FREEZES)),
    more(freezes.length - BRIEF_FREEZES, "freeze"),
    memberGrid(takenFirst(pool).slice(0, BRIEF_MEMBERS), moreMembers && h("li", { class: "more" }, moreMembers)),
    waiterChips(lock),
  );
}

/** @param {Pool} pool */
export const takenFirst = ({ members }) => members.toSorted((a, b) => Number(b.held) - Number(a.held));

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
