// The search box. What is typed goes into the address, and the service does the searching.

import { here, linkTo } from "./address.js";
import { find } from "./dom.js";

/** Each search scans the store, so it starts only when typing pauses. */
const PAUSE_MS = 250;

const box = /** @type {HTMLInputElement} */ (find("#search"));
let timer = 0;

/** @param {string} search The one in the address. */
export function showSearch(search) {
  clearTimeout(timer);
  if (box.value.trim() !== search) box.value = search;
}

/** @param {() => void} onAddress Called when a search has changed the address. */
export function searchFor(onAddress) {
  function start() {
    const { section, name, query } = here();
    // The lists of locks and of stock search themselves. From anywhere else, the overview searches both.
    const isList = !name && ["locks", "stock"].includes(section);
    const link = linkTo(isList ? section : "", "", { search: box.value.trim() });
    // One search is one step back, however many letters it has.
    history[query.search ? "replaceState" : "pushState"](null, "", link);
    onAddress();
  }
  box.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(start, PAUSE_MS);
  };
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    box.focus();
  };
}
