// One SKU: its level, its reservations and its movements.

import { list, listMovements, MAX_PAGE, pathOf, read, unless } from "../api.js";
import { msSince } from "../clock.js";
import { h } from "../dom.js";
import { fieldsOf, filterForm, isFiltered, orRefusal, TIME_FILTERS, typeFilter } from "../parts/filters.js";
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
  table,
  time,
} from "../parts/frame.js";
import { levelChart } from "../parts/level.js";
import { historyPager, pager, pastEnd } from "../parts/pages.js";
import { stockBadges } from "../parts/stock.js";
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

const TYPES = "set decrement increment adjust reserve commit cancel expire refund delete".split(" ");
const FILTERS = [typeFilter(TYPES), { name: "reservation", label: "Reservation" }, ...TIME_FILTERS];
const OVERSOLD = "More was sold than the last count found. Units that come in pay that off first.";
const MOVEMENT_ROWS = 50;
const RESERVATION_ROWS = 50;

/** @type {View} */
export async function skuView({ name: sku, query }) {
  const [stock, reservations, latest, movements] = await Promise.all([
    /** @type {Promise<Stock | null>} */ (unless(404, null, read(pathOf("stock", sku)))),
    /** @type {Promise<Listing<Reservation>>} */ (
      list("reservations", RESERVATION_ROWS, { sku, cursor: query.reservations_after })
    ),
    listMovements(MAX_PAGE, { sku }),
    orRefusal(listMovements(MOVEMENT_ROWS, { ...fieldsOf(FILTERS, query), sku, before: query.before })),
  ]);
  const absence = [badge("plain", "no such SKU"), "It was deleted, or never made. PUT /stock/{sku} makes it."];
  const none = isFiltered(FILTERS, query) ? "No movement that is kept matches." : "No movement of this SKU is kept.";
  return () => [
    heading(name(sku), stock ? [stockBadges(stock), Boolean(stock.oversold) && OVERSOLD] : absence),
    stock && levels(stock),
    columns(levelChart(latest.items), reservationsPanel(sku, reservations, query.reservations_after)),
    panel(
      "Movements",
      `Newest first, in ${zone}`,
      filterForm(FILTERS, movements, "before"),
      !movements.refusal && (movementTable(movements.items) || pastEnd(query.before, movements) || quiet(none)),
      historyPager("before", movements),
      !movements.next && footnote("Older movements may have left the ledger."),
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

/** @param {string} sku @param {Listing<Reservation>} reservations @param {string} [start] */
function reservationsPanel(sku, reservations, start) {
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
    rows.length
      ? h("ul", { class: "rows queue", tabindex: 0 }, rows)
      : pastEnd(start, reservations) || quiet("No unit is reserved."),
    pager("reservations_after", reservations),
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
