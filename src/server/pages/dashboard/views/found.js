// What a search finds among locks, SKUs, pools and latches.

import { linkTo } from "../address.js";
import { h } from "../dom.js";
import { columns, footer, heading, link, panel } from "../parts/frame.js";
import { historiesPanel, readHistories } from "../parts/histories.js";
import { latchTable } from "../parts/latches.js";
import { readLocks } from "../parts/lock-search.js";
import { lockList } from "../parts/locks.js";
import { listOrFind, partialNote } from "../parts/matches.js";
import { poolList, readPools } from "../parts/pools.js";
import { readStock, stockList } from "../parts/stock.js";

/** @import {Content} from "../dom.js" */
/** @import {Latch, Listing} from "../types.js" */
/** @import {Drawing} from "./index.js" */

const ROWS = 20;
const POOL_ROWS = 5;

/** @param {string} search @returns {Promise<Drawing>} */
export async function found(search) {
  const [locks, histories, stock, pools, latches] = await Promise.all([
    readLocks(ROWS, search),
    readHistories(search),
    readStock(ROWS, { search }),
    readPools(POOL_ROWS, search),
    /** @type {Promise<Listing<Latch>>} */ (listOrFind("latches", ROWS, search)),
  ]);
  /** @param {string} title @param {string} things @param {Listing<unknown>} page @param {Content} rows */
  const results = (title, things, { items, next }, rows) =>
    rows &&
    panel(
      title,
      `${items.length} found${next ? " so far" : ""}`,
      rows,
      footer(linkTo(title.toLowerCase(), "", { search }), next && `All ${things} that match`),
    );
  return () => [
    heading(
      ["Search for “", h("bdi", {}, search), "”"],
      [
        "Among locks, owners, SKUs, pools and latches. For a free lock with no history, ",
        link(linkTo("locks", search), "open the page of exactly this name"),
        ".",
      ],
    ),
    columns(
      [
        results("Locks", "locks", locks, lockList(locks.items, search)),
        results("Pools", "pools", pools, poolList(pools.items)),
        partialNote("pools", pools),
        historiesPanel(histories, locks.items, search),
      ],
      [
        results("Stock", "SKUs", stock, stockList(stock.items, search)),
        results("Latches", "latches", latches, latchTable(latches.items)),
        partialNote("latches", latches),
      ],
    ),
  ];
}
