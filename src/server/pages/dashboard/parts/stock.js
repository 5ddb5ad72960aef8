// SKUs, each with the share of it that is reserved.

import { h } from "../dom.js";
import { number } from "../words.js";
import { badge, command, empty, facts, nameLink, quiet } from "./frame.js";

/** @import {Stock} from "../types.js" */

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

/** @param {Stock} item */
export function stockBadge({ quantity, reserved }) {
  if (reserved > quantity) return badge("bad", `${number(reserved - quantity)} short`);
  if (quantity === 0) return badge("bad", "sold out");
  return reserved === quantity && badge("warning", "all reserved");
}

/** @param {Stock} item */
function stockRow(item) {
  const { sku, available, reserved, quantity, per_buyer } = item;
  const part = (/** @type {string} */ tone, /** @type {number} */ units) =>
    units > 0 && h("i", { key: tone, "data-tone": tone, style: { "flex-grow": units / (available + reserved) } });
  return h(
    "li",
    { class: "sku", key: sku },
    h("div", { class: "title" }, h("h3", {}, nameLink("stock", sku)), stockBadge(item)),
    h("span", { class: "units" }, h("b", {}, number(available)), ` of ${number(quantity)}`),
    h("div", { class: "bar" }, part("good", available), part("warning", reserved)),
    facts(reserved > 0 && `${number(reserved)} reserved`, per_buyer !== null && `${number(per_buyer)} per buyer`),
  );
}
