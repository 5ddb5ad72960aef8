// Every SKU.

import { rowsOf } from "../address.js";
import { list } from "../api.js";
import { heading, marked, panel, showMore } from "../parts/frame.js";
import { stockList } from "../parts/stock.js";

/** @import {Listing, Stock} from "../types.js" */
/** @import {View} from "./index.js" */

/** @type {View} */
export async function stockView({ query: { search } }) {
  /** @type {Listing<Stock>} */
  const stock = await list("stock", rowsOf("rows", 50), { search });
  return () => [
    heading("Stock", "Counts that never oversell. Units in a reservation are set aside until it is paid for or ends."),
    panel(
      search ? "SKUs that match" : "SKUs",
      [marked("good", "available"), marked("warning", "reserved")],
      stockList(stock.items, search),
      showMore("rows", stock),
    ),
  ];
}
