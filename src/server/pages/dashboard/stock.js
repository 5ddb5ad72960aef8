// Each SKU, with the share of it that is reserved.

import { counted, drawRows, find, number, sum, write } from "./view.js";

/** @import {Stock} from "./api.js" */

/** @param {Stock[]} items @param {boolean} isPartial Whether the service has more than these. */
export function drawStock(items, isPartial) {
  drawRows(find("#stock"), "#sku-row", items, (item) => item.sku, drawItem);

  const reserved = items.filter((item) => item.reserved > 0);
  write("#total-reserved", number(sum(items, (item) => item.reserved)) + (isPartial ? "+" : ""));
  write("#note-reserved", reserved.length ? `in ${counted(reserved.length, "SKU")}` : "no open baskets");
}

/** @param {HTMLElement} row @param {Stock} item */
function drawItem(row, item) {
  write(".name", item.sku, row).title = item.sku;
  write(".badge", warning(item), row);
  write(".available", number(item.available), row);
  write(".quantity", ` of ${number(item.quantity)}`, row);
  const facts = [`${number(item.reserved)} reserved`, item.per_buyer && `${number(item.per_buyer)} per buyer`];
  write(".facts", facts.filter(Boolean).join(" · "), row);

  const whole = item.available + item.reserved;
  for (const [part, units] of Object.entries({ ".free": item.available, ".taken": item.reserved })) {
    const bar = find(part, row);
    bar.hidden = units === 0;
    bar.style.flexGrow = `${units / whole || 0}`;
  }
}

/** @param {Stock} item */
function warning({ quantity, reserved }) {
  if (reserved > quantity) return `${number(reserved - quantity)} short`;
  if (quantity === 0) return "sold out";
  return reserved === quantity ? "all reserved" : "";
}
