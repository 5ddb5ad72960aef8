// A long list is shown a page at a time, so that drawing it takes the same time however long it is.

import { here, linkWith } from "../address.js";
import { h } from "../dom.js";
import { number } from "../words.js";
import { quiet } from "./frame.js";

/** @import {Listing} from "../types.js" */

/** How many rows come before a page that goes by position. @param {string | undefined} after From the address. */
export const skipped = (after) => Math.max(0, Number.parseInt(after ?? "", 10) || 0);

/**
 * A page of a list that is at hand.
 * @template T @param {T[]} all @param {number} count @param {string} [after] @returns {Listing<T>}
 */
export function pageOf(all, count, after) {
  const end = skipped(after) + count;
  return { items: all.slice(end - count, end), next: all.length > end ? `${end}` : undefined };
}

/** An empty page after the first does not mean that the list is empty. @param {string | undefined} after @param {Listing<unknown>} page */
export const pastEnd = (after, { items }) => Boolean(after) && !items.length && quiet("There are no more.");

/** The links are below the list, and the new page is read from its top. @param {Event} event */
function scrollToStart(event) {
  const panel = /** @type {Element} */ (event.target).closest(".panel");
  if (panel && panel.getBoundingClientRect().top < 0) panel.scrollIntoView();
  panel?.querySelector(".queue, .members")?.scrollTo(0, 0);
}

/**
 * The end of a list that has other pages.
 * @param {string} part The part of the address that says where the page starts.
 * @param {Listing<unknown>} page @param {[string, string]} [labels] For the first page and for the next.
 */
export function pager(part, { items, next }, labels = ["First page", "Next page"]) {
  const isLater = Boolean(here().query[part]);
  const button = (/** @type {string} */ label, /** @type {string | undefined} */ start) =>
    h("a", { class: "button", key: label, href: linkWith({ [part]: start }), onclick: scrollToStart }, label);
  return (
    (isLater || next) &&
    h(
      "footer",
      { class: "pager" },
      h("span", {}, `${number(items.length)} on this page${next ? "" : ", which is the last"}`),
      isLater && button(labels[0], undefined),
      next && button(labels[1], next),
    )
  );
}

/** The `pager` of a list whose newest row is first. @param {string} part @param {Listing<unknown>} page */
export const historyPager = (part, page) => pager(part, page, ["Newest", "Older"]);
