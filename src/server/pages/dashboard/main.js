// Keeps the page in step with its address and with the service.
//
// It polls: queues and leases change without an event, and a busy service has more events than a page could take.

import { here, linkTo } from "./address.js";
import { explain, hasKey, isRefusal, scan } from "./api.js";
import { isClockSet } from "./clock.js";
import { closeDialog, toast } from "./dialog.js";
import { find, render } from "./dom.js";
import { notice } from "./parts/frame.js";
import { readHalt, showHalt } from "./parts/halt.js";
import { searchFor, showSearch } from "./search.js";
import { askForKey, onSignIn, readIdentity, showIdentity } from "./session.js";
import { drawTabs, titleOf, viewOf } from "./views/index.js";

/** @import {Drawing} from "./views/index.js" */

const POLL_MS = 1000;
const SLOWEST_POLL_MS = 10_000;
const REDRAW_MS = 500;
const STATES = { live: "Live", stale: "Reconnecting", locked: "Signed out" };

/** Draws the latest answers. @type {Drawing | undefined} */
let drawing;
let shownPath = "";
let pollTimer = 0;
/** Only the latest poll may show its answers. */
let latestPoll = 0;

const draw = () => render(find("#view"), drawing?.());

async function poll() {
  clearTimeout(pollTimer);
  if (document.hidden) return;
  const [thisPoll, started] = [++latestPoll, performance.now()];
  try {
    const identity = await readIdentity();
    const [loaded, halt] = await Promise.all([load(), readHalt(), isClockSet() || scan("lock-totals")]);
    if (thisPoll !== latestPoll) return;
    drawing = loaded;
    showIdentity(identity);
    showHalt(halt);
    showState("live");
    draw();
  } catch (error) {
    if (thisPoll !== latestPoll) return;
    if (isRefusal(error, 401)) return signOut(hasKey() ? error.message : "");
    showState("stale", `${explain(error)}${drawing ? " What is shown may be out of date." : ""}`);
  }
  // A service that is slow to answer is asked less often.
  const pauseMs = Math.max(POLL_MS, 3 * (performance.now() - started));
  pollTimer = setTimeout(poll, Math.min(SLOWEST_POLL_MS, pauseMs));
}

/** A refusal of what the address asks for is an answer to show, not an outage. @returns {Promise<Drawing>} */
async function load() {
  const address = here();
  try {
    return await viewOf(address)(address);
  } catch (error) {
    if (!isRefusal(error, 400, 403, 501)) throw error;
    return () => notice("This cannot be shown", error.message);
  }
}

/** @param {keyof typeof STATES} state @param {string} [trouble] */
function showState(state, trouble = "") {
  document.body.dataset.state = state;
  render(find("#status"), STATES[state]);
  render(find("#trouble"), trouble);
}

/** Leaves nothing on the page that was read or typed with the key. @param {string} error */
function signOut(error) {
  if (hasKey()) history.replaceState(null, "", linkTo(here().section, here().name));
  latestPoll++;
  clearTimeout(pollTimer);
  drawing = undefined;
  draw();
  showHalt(undefined);
  closeDialog();
  toast("");
  showAddress();
  showState("locked");
  askForKey(error);
}

function showAddress() {
  const address = here();
  document.title = titleOf(address);
  showSearch(address.query.search ?? "");
  render(find("#tabs"), drawTabs(address));

  const path = linkTo(address.section, address.name);
  if (path === shownPath) {
    draw();
    // The filters show what the address has, also after Back.
    for (const form of find("#view").querySelectorAll("form")) form.reset();
    return;
  }
  shownPath = path;
  drawing = undefined;
  draw();
  closeDialog();
  scrollTo(0, 0);
}

function followAddress() {
  showAddress();
  poll();
}

onSignIn(poll);
find("#sign-out").onclick = () => signOut("");
searchFor(followAddress);
addEventListener("hashchange", followAddress);
document.addEventListener("changed", poll);
document.addEventListener("visibilitychange", poll);
// Countdowns run between polls, but stand still while the service does not answer.
setInterval(() => document.hidden || document.body.dataset.state !== "live" || draw(), REDRAW_MS);
followAddress();
