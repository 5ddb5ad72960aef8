// Which view an address shows.
//
// A view reads what it needs from the service, and gives a function that draws it. That function runs again between
// polls, so that countdowns move.

import { linkTo } from "../address.js";
import { h } from "../dom.js";
import { link, notice } from "../parts/frame.js";
import { eventsView } from "./events.js";
import { freezesView } from "./freezes.js";
import { latchesView } from "./latches.js";
import { lockView } from "./lock.js";
import { locksView } from "./locks.js";
import { overview } from "./overview.js";
import { poolsView } from "./pools.js";
import { skuView } from "./sku.js";
import { stockView } from "./stock.js";

/** @import {Address} from "../address.js" */
/** @import {Content} from "../dom.js" */
/** @typedef {() => Content} Drawing */
/** @typedef {(address: Address) => Promise<Drawing>} View */

/** `one` shows an address with a name. @type {{path: string, title: string, all: View, one?: View, searches?: true}[]} */
const SECTIONS = [
  { path: "", title: "Overview", all: overview, searches: true },
  { path: "locks", title: "Locks", all: locksView, one: lockView, searches: true },
  { path: "stock", title: "Stock", all: stockView, one: skuView, searches: true },
  { path: "pools", title: "Pools", all: poolsView, searches: true },
  { path: "freezes", title: "Freezes", all: freezesView },
  { path: "latches", title: "Latches", all: latchesView, searches: true },
  { path: "events", title: "Events", all: eventsView },
];

/** @type {View} */
const noView = async () => () => notice("There is no such page", link(linkTo(""), "Go to the overview"));

/** @param {Address} address */
const sectionOf = (address) => SECTIONS.find(({ path }) => path === address.section);

/** @param {Address} address */
export const viewOf = (address) => sectionOf(address)?.[address.name ? "one" : "all"] ?? noView;

/** @param {Address} address */
export const searchesItself = (address) => !address.name && Boolean(sectionOf(address)?.searches);

/** @param {Address} address */
export const titleOf = (address) =>
  [address.name, address.section && sectionOf(address)?.title, "Lockstock"].filter(Boolean).join(" · ");

/** @param {Address} address */
export const drawTabs = ({ section, query }) =>
  SECTIONS.map(({ path, title, searches }) => {
    const href = linkTo(path, "", searches && { search: query.search });
    return h("a", { href, "aria-current": path === section && "page" }, title);
  });
