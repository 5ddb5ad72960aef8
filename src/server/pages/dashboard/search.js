// The search box. What is typed goes into the address, and the view does the searching.

import { here, linkTo } from "./address.js";
import { find } from "./dom.js";
import { searchesItself } from "./views/index.js";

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
    const address = here();
    const { section, query } = address;
    const search = box.value.trim();
    // From a view that has no search of its own, the overview searches everything.
    const link = searchesItself(address)
      ? linkTo(section, "", { show: query.show, search })
      : linkTo("", "", { search });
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
