// One SKU: its level, its reservations and its movements.

import { rowsOf } from "../address.js";
import { list, MAX_PAGE, pathOf, read, unless } from "../api.js";
import { msSince } from "../clock.js";
import { h } from "../dom.js";
import {
  badge,
  columns,
  facts,
  figures,
  footnote,
  heading,
  marked,
  name,
  panel,
  quiet,
  showMore,
  table,
  time,
} from "../parts/frame.js";
import { levelChart } from "../parts/level.js";
import { stockBadge } from "../parts/stock.js";
import { counted, duration, number, signed, zone } from "../words.js";

/** @import {Tone} from "../parts/frame.js" */
/** @import {Listing, Movement, Reservation, Stock} from "../types.js" */
/** @import {View} from "./index.js" */

/** @type {Record<string, Tone>} */
const TONES = {
  decrement: "good",
  commit: "good",
  reserve: "warning",
  set: "shared",
  increment: "shared",
  adjust: "shared",
  refund: "shared",
  delete: "bad",
};

/** @type {View} */
export async function skuView({ name: sku }) {
  const [stock, reservations, { items: movements }] = await Promise.all([
    /** @type {Promise<Stock | null>} */ (unless(404, null, read(pathOf("stock", sku)))),
    /** @type {Promise<Listing<Reservation>>} */ (list("reservations", rowsOf("reservations", 25), { sku })),
    /** @type {Promise<{items: Movement[]}>} */ (read("movements", { sku, newest_first: "true", limit: MAX_PAGE })),
  ]);
  const rows = Math.min(MAX_PAGE, rowsOf("movements", 25));
  const listed = { items: movements.slice(0, rows), hasMore: movements.length > rows };
  const absence = [badge("plain", "no such SKU"), "It was deleted, or never made. PUT /stock/{sku} makes it."];
  return () => [
    heading(name(sku), stock ? stockBadge(stock) : absence),
    stock && levels(stock),
    columns(levelChart(movements), reservationsPanel(sku, reservations)),
    panel(
      "Movements",
      `Newest first, in ${zone}`,
      movementTable(listed.items) || quiet("No movement of this SKU is kept."),
      showMore("movements", listed) ||
        footnote("Older movements may exist, or have left the ledger. GET /movements reads all that it keeps."),
    ),
  ];
}

/** @param {Stock} stock */
const levels = ({ available, reserved, quantity, per_buyer }) =>
  figures([
    { label: "Available", value: number(available) },
    { label: "Reserved", value: number(reserved) },
    { label: "Quantity", value: number(quantity) },
    { label: "Most for one buyer", value: per_buyer ? number(per_buyer) : "No cap" },
  ]);

/** @param {string} sku @param {Listing<Reservation>} reservations */
function reservationsPanel(sku, reservations) {
  const rows = reservations.items.map(({ id, items, buyer, expires_at }) => {
    const units = items.find((line) => line.sku === sku)?.amount ?? 0;
    const about = facts(
      buyer && `for ${buyer}`,
      `${duration(-msSince(expires_at))} left`,
      items.length > 1 && `with ${counted(items.length - 1, "other SKU")}`,
    );
    return h("li", { class: "reservation", key: id }, name(id), h("b", {}, counted(units, "unit")), about);
  });
  return panel(
    "Reservations",
    "Held now",
    rows.length ? h("ul", { class: "rows queue", tabindex: 0 }, rows) : quiet("No unit is reserved."),
    showMore("reservations", reservations),
  );
}

/** The level after a movement, and the change if there was one. @param {number} units @param {number} change */
const after = (units, change) => [
  change !== 0 && h("b", {}, signed(change)),
  facts(`${change ? "→ " : ""}${number(units)}`),
];

/** @param {Movement[]} movements */
const movementTable = (movements) =>
  table("movements", movements, (movement) => `${movement.id}`, {
    Time: (movement) => time(movement.at),
    Movement: ({ type }) => marked(TONES[type] ?? "plain", type),
    Quantity: (movement) => after(movement.quantity, movement.quantity_change),
    Reserved: (movement) => after(movement.reserved, movement.reserved_change),
    Details: ({ reason, reference, reservation, buyer, actor }) =>
      facts(
        reason,
        reference,
        reservation && `reservation ${reservation}`,
        buyer && `for ${buyer}`,
        actor && `by ${actor}`,
      ),
  });
