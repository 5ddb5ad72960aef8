// Keeps the page in step with the service.
//
// It polls: queues and stock change without an event, and a busy service has more events than a page could take.

import { call, explain, forgetKey, hasKey, Refusal, setClock, setKey } from "./api.js";
import { drawHistory } from "./history.js";
import { drawLocks } from "./locks.js";
import { drawStock } from "./stock.js";
import { find, number, toast, write } from "./view.js";

/** @import {Identity, Lock, LockEvent, Page, Stock} from "./api.js" */
/** @template T @typedef {{items: T[], isPartial: boolean}} Listing */

const POLL_MS = 1000;
const REDRAW_MS = 250;
const MAX_PAGE = 1000;
const MAX_NAME_BYTES = 256;

const search = /** @type {HTMLInputElement} */ (find("#search"));
const pageSizes = { locks: 100, stock: 25 };
/** @type {{locks: Listing<Lock>, stock: Listing<Stock>, events: Listing<LockEvent>} | undefined} */
let seen;
let pollTimer = 0;
let latestPoll = 0;

/**
 * The first page of a list. The service searches by prefix alone, so where it has more, those matches are added.
 * @template T
 * @param {string} path @param {number} limit @param {(item: T) => string} keyOf @returns {Promise<Listing<T>>}
 */
async function list(path, limit, keyOf) {
  /** @type {Page<T>} */
  const page = await call(`${path}?limit=${limit}`);
  const isPartial = page.next_cursor !== null && page.items.length === limit;
  const prefix = search.value.trim();
  if (!isPartial || !prefix || new Blob([prefix]).size > MAX_NAME_BYTES) return { items: page.items, isPartial };
  /** @type {Page<T>} */
  const matches = await call(`${path}?${new URLSearchParams({ limit: `${limit}`, prefix })}`);
  const unique = new Map([...page.items, ...matches.items].map((item) => [keyOf(item), item]));
  return { items: [...unique.values()], isPartial };
}

async function poll() {
  clearTimeout(pollTimer);
  if (document.hidden) return;
  const [thisPoll, started] = [++latestPoll, performance.now()];
  try {
    /** @type {Identity} */
    const identity = await call("whoami");
    const [locks, stock, events] = await Promise.all([
      list("locks", pageSizes.locks, (/** @type {Lock} */ lock) => lock.name),
      list("stock", pageSizes.stock, (/** @type {Stock} */ item) => item.sku),
      list("events", 300, (/** @type {LockEvent} */ event) => event.id),
    ]);
    if (thisPoll !== latestPoll) return;
    setClock(locks.items);
    seen = { locks, stock, events };
    showIdentity(identity);
    showState("live", "Live");
    draw();
  } catch (error) {
    if (thisPoll !== latestPoll) return;
    if (error instanceof Refusal && error.status === 401) return askForKey(hasKey() ? error.message : "");
    showState("stale", "Reconnecting", `${explain(error)}${seen ? " What is shown may be out of date." : ""}`);
  }
  // A service that is slow to answer is asked less often.
  pollTimer = setTimeout(poll, Math.min(5 * POLL_MS, Math.max(POLL_MS, 4 * (performance.now() - started))));
}

function draw() {
  if (!seen || document.body.dataset.state !== "live") return;
  const wanted = search.value.trim().toLowerCase();
  const matches = (/** @type {(string | null)[]} */ ...texts) =>
    texts.some((text) => text?.toLowerCase().includes(wanted));
  const ownersOf = (/** @type {Lock} */ lock) => [...lock.holders, ...lock.waiters].map((party) => party.owner);
  const locks = seen.locks.items.filter((lock) => matches(lock.name, ...ownersOf(lock)));
  const stock = seen.stock.items.filter((item) => matches(item.sku));
  drawLocks(locks, seen.locks.isPartial);
  drawStock(stock, seen.stock.isPartial);
  drawHistory(
    locks,
    seen.events.items.filter((event) => matches(event.name, event.owner)),
  );

  find("#no-locks").hidden = locks.length > 0 || wanted !== "";
  find("#no-lock-matches").hidden = locks.length > 0 || wanted === "";
  find("#no-stock").hidden = stock.length > 0 || wanted !== "";
  find("#no-stock-matches").hidden = stock.length > 0 || wanted === "";
  for (const kind of /** @type {const} */ (["locks", "stock"])) {
    const footer = find(`#more-${kind}`);
    footer.hidden = !seen[kind].isPartial;
    write(
      "span",
      `The first ${number(pageSizes[kind])} by name. Search finds others by how their name starts.`,
      footer,
    );
    find("button", footer).hidden = pageSizes[kind] === MAX_PAGE;
  }
}

/** @param {"live" | "stale" | "locked"} state @param {string} label @param {string} [trouble] */
function showState(state, label, trouble = "") {
  document.body.dataset.state = state;
  write("#status", label);
  write("#trouble", trouble).hidden = !trouble;
  find("#sign-in").hidden = state !== "locked";
  find("#board").hidden = find("#search-box").hidden = !seen;
}

/** @param {Identity} identity */
function showIdentity({ name, role, prefixes }) {
  document.body.dataset.role = role;
  const signOut = write("#sign-out", `Sign out ${name}`);
  signOut.hidden = name === null;
  signOut.title = `Role: ${role}`;

  const header = name === null ? "" : ' -H "Authorization: Bearer $LOCKSTOCK_API_KEY"';
  const address = (/** @type {string} */ kind, /** @type {string} */ example) => {
    const { href } = new URL(`${kind}/${encodeURIComponent((prefixes?.[0] ?? "") + example)}`, location.href);
    return /^[\w:/.%-]+$/.test(href) ? href : `'${href.replaceAll("'", "%27")}'`;
  };
  write("#try-lock", `curl ${address("locks", "deploy")} -d ttl=1m -d owner=me${header}`);
  write("#try-stock", `curl -X PUT ${address("stock", "mug")} -d quantity=100${header}`);
}

/** @param {string} error */
function askForKey(error) {
  forgetKey();
  seen = undefined;
  latestPoll++;
  clearTimeout(pollTimer);
  showState("locked", "Signed out");
  write("#sign-in-error", error);
  find("#sign-out").hidden = true;
  find("#key").focus();
}

find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  const field = /** @type {HTMLInputElement} */ (find("#key"));
  const key = field.value.trim();
  field.value = "";
  if (!/^[ -~]+$/.test(key)) return askForKey("An API key has only ASCII letters, digits and signs.");
  setKey(key);
  poll();
};
find("#sign-out").onclick = () => askForKey("");

for (const kind of /** @type {const} */ (["locks", "stock"])) {
  find(`#more-${kind} button`).onclick = () => {
    pageSizes[kind] = Math.min(MAX_PAGE, pageSizes[kind] * 4);
    poll();
  };
}
for (const command of document.querySelectorAll(".command")) {
  const [code, copy] = [find("code", command), find("button", command)];
  // Browsers offer the clipboard only on HTTPS and localhost.
  copy.hidden = !navigator.clipboard;
  copy.onclick = () => navigator.clipboard.writeText(code.textContent).then(() => toast("Copied"));
}
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.focus();
};
search.oninput = find("#span").onchange = draw;
document.onvisibilitychange = poll;
setInterval(() => document.hidden || draw(), REDRAW_MS);
poll();
