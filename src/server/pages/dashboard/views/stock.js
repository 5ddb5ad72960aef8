// Every SKU, or those that are sold out.

import { heading, marked, panel, quiet, segments } from "../parts/frame.js";
import { pager, pastEnd } from "../parts/pages.js";
import { readStock, stockList } from "../parts/stock.js";

/** @import {View} from "./index.js" */

const ROWS = 100;

/** @type {View} */
export async function stockView({ query: { search, show, after } }) {
  const isSoldOut = show === "sold out";
  const stock = await readStock(ROWS, { search, max_available: isSoldOut ? "0" : undefined, cursor: after });
  const noun = isSoldOut ? "Sold-out SKUs" : "SKUs";
  const none = isSoldOut && `No SKU ${search ? "that matches " : ""}is sold out.`;
  return () => [
    heading(
      "Stock",
      "Counts that never oversell. Units in a reservation are set aside until it is paid for or ends.",
      segments("show", ["all", "sold out"], isSoldOut ? show : "all"),
    ),
    panel(
      search ? `${noun} that match` : noun,
      [marked("good", "available"), marked("warning", "reserved")],
      pastEnd(after, stock) || (none && !stock.items.length ? quiet(none) : stockList(stock.items, search)),
      pager("after", stock),
    ),
  ];
}
