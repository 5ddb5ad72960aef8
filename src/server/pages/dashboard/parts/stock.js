// SKUs, each with the share of it that is reserved.

import { list, read, scan } from "../api.js";
import { h } from "../dom.js";
import { number } from "../words.js";
import { badge, command, empty, facts, nameLink, quiet } from "./frame.js";
import { distinct, exactFirst } from "./matches.js";

/** @import {Listing, Stock} from "../types.js" */

/**
 * SKUs by name. The one that is exactly the search leads the first page, wherever its name would put it.
 * @param {number} count @param {{search?: string, max_available?: string, cursor?: string}} query
 * @returns {Promise<Listing<Stock>>}
 */
export async function readStock(count, query) {
  const { search, max_available, cursor } = query;
  if (!search) return list("stock", count, query, max_available ? scan : read);
  /** @type {Listing<Stock>[]} */
  const [found, starting] = await Promise.all([
    list("stock", count, query, scan),
    list("stock", 1, { prefix: search, max_available }, scan),
  ]);
  const isExact = (/** @type {Stock} */ item) => item.sku === search;
  const items = cursor
    ? found.items.filter((item) => !isExact(item))
    : [...found.items, ...starting.items.filter(isExact)];
  const nameOf = (/** @type {Stock} */ item) => item.sku;
  return { ...found, items: exactFirst(distinct(items, nameOf), search, nameOf) };
}

/** @param {Stock[]} items @param {string | undefined} search */
export function stockList(items, search) {
  if (items.length) return h("ul", { class: "rows stock" }, items.map(stockRow));
  if (search) return quiet("No SKU matches the search.");
  return empty(
    "Nothing in stock",
    "Put a hundred mugs on the shelf.",
    command("PUT", "stock", "mug", "-d quantity=100"),
  );
}

/** As in the totals, a SKU is sold out when no unit is available, also if some are reserved. @param {Stock} item */
export const stockBadges = ({ quantity, reserved, available, oversold }) => [
  available === 0 && badge("bad", "sold out"),
  reserved > 0 && reserved === quantity && badge("warning", "all reserved"),
  reserved > quantity && badge("bad", `${number(reserved - quantity)} short`),
  Boolean(oversold) && badge("bad", `${number(oversold ?? 0)} oversold`),
];

/** @param {Stock} item */
function stockRow(item) {
  const { sku, available, reserved, quantity, per_buyer } = item;
  const part = (/** @type {string} */ tone, /** @type {number} */ units) =>
    units > 0 && h("i", { key: tone, "data-tone": tone, style: { "flex-grow": units / (available + reserved) } });
  return h(
    "li",
    { class: "sku", key: sku },
    h("div", { class: "title" }, h("h3", {}, nameLink("stock", sku)), stockBadges(item)),
    h("span", { class: "units" }, h("b", {}, number(available)), ` of ${number(quantity)}`),
    h("div", { class: "bar" }, part("good", available), part("warning", reserved)),
    facts(reserved > 0 && `${number(reserved)} reserved`, per_buyer !== null && `${number(per_buyer)} per buyer`),
  );
}
