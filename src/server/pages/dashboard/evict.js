// The question before an eviction.

import { call, explain } from "./api.js";
import { find, ownerOf, toast, write } from "./view.js";

/** @import {Holder, Waiter} from "./api.js" */

const EFFECTS = {
  holder:
    "The lock passes to the next in line at once. Evicting does not stop the job: it may go on working until it " +
    "next tries to renew.",
  waiter: "It loses its place in the queue, and its request fails.",
};

const dialog = /** @type {HTMLDialogElement} */ (find("#confirm"));
find("#confirm-cancel").onclick = () => dialog.close();

/** @param {string} name @param {Holder | Waiter} party @param {"holder" | "waiter"} kind */
export function askToEvict(name, party, kind) {
  write("#confirm-title", `Evict this ${kind}?`);
  write("#confirm-name", name);
  write("#confirm-owner", ownerOf(party));
  write("#confirm-effect", EFFECTS[kind]);
  write("#confirm-error", "");
  find("#confirm-evict").onclick = async () => {
    try {
      // By id, so that whoever took the lock while the question was open is safe.
      /** @type {{evicted: number}} */
      const { evicted } = await call(`locks/${encodeURIComponent(name)}/evict`, { id: party.id });
      dialog.close();
      // The button that had the focus is about to go.
      find("#locks-title").focus({ preventScroll: true });
      toast(evicted ? `Evicted the ${kind} from ${name}` : `That ${kind} had already left ${name}`);
    } catch (error) {
      write("#confirm-error", explain(error));
    }
  };
  dialog.showModal();
}
